#include "compiler/support/headroom.h"

#include <fmt/core.h>
#include <malloc.h>

#include <cstdlib>
#include <exception>
#include <system_error>
#include <tuple>

#include "codegen_templates/library/machine.h"

namespace kiln {
namespace {

/// The address space that glibc needs to give a thread a heap of its own.
constexpr int64_t kThreadHeapBytes = 128 * kMebibyte;

/// A thread that could get no heap spends a whole page on each allocation.
bool hasThreadHeap() {
  void* byte = std::malloc(1);
  const bool isPacked = byte && malloc_usable_size(byte) < 1024;
  std::free(byte);
  return isPacked;
}

/// A thread's first exception allocates thread-local data, and glibc aborts if it cannot.
void prepareToThrow() { std::ignore = std::current_exception(); }

[[gnu::constructor]] void prepareLoadingThread() { prepareToThrow(); }

}  // namespace

int64_t headroom() { return kn::machine::availableMemory(); }

void requireHeadroom(int64_t bytes) {
  prepareToThrow();
  int64_t available = headroom();
  if (!hasThreadHeap()) {
    bytes += kThreadHeapBytes;
  } else if (available < bytes) {
    available += static_cast<int64_t>(mallinfo2().fordblks);  // What an earlier stage has freed.
  }
  if (available >= bytes) return;
  throw std::system_error(ENOMEM, std::generic_category(),
                          fmt::format("the compiler needs {} MiB for its next stage, but {} MiB are left",
                                      kn::ceilDiv(bytes, kMebibyte), available / kMebibyte));
}

}  // namespace kiln
