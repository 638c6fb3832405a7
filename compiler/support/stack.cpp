#include "compiler/support/stack.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <exception>
#include <new>

namespace kiln {
namespace {

constexpr size_t kGuardBytes = 64 << 10;

struct Excursion {
  const std::function<void()>& work;
  std::exception_ptr failure;
};

thread_local Excursion* startingExcursion = nullptr;

void runExcursion() {
  Excursion& excursion = *startingExcursion;
  try {
    excursion.work();
  } catch (...) {
    excursion.failure = std::current_exception();
  }
}

}  // namespace

void runOnNewStack(size_t bytes, const std::function<void()>& work) {
  Excursion excursion{work};
  void* stack = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) throw std::bad_alloc();
  mprotect(stack, kGuardBytes, PROT_NONE);

  ucontext_t here;
  ucontext_t there;
  getcontext(&there);
  there.uc_stack = {.ss_sp = stack, .ss_size = bytes};
  there.uc_link = &here;
  makecontext(&there, runExcursion, 0);
  startingExcursion = &excursion;
  swapcontext(&here, &there);
  startingExcursion = nullptr;

  munmap(stack, bytes);
  if (excursion.failure) std::rethrow_exception(excursion.failure);
}

}  // namespace kiln
