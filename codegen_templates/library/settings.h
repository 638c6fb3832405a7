#pragma once

#include "codegen_templates/cpu/float_mode.h"
#include "codegen_templates/library/machine.h"
#include "codegen_templates/library/tables.h"

namespace kn {

/// A caller's options, checked and with the defaults filled in.
struct Settings {
  i64 budget;   ///< kFollowMachine if none was given.
  int threads;  ///< On a GPU, the blocks that share a parallel tile.
  u64 seed;
  const char* devices;  ///< Lasts only while the model is being opened, as does `weightsFile`.
  const char* weightsFile;
  bool synchronize;
  bool mayStartThreads;
  kiln_allocator allocator;
  u8* ownWorkspace;
  i32 (*interrupt)(void* context);
  void* interruptContext;
};

constexpr i64 kFollowMachine = -1;
/// It is fixed, so that a plan can be made without asking a GPU: four blocks for each of 132 multiprocessors.
constexpr int kGpuWorkers = 528;

static inline void* allocateFromHeap(void* /*context*/, size_t bytes, size_t alignment) {
  constexpr size_t kWorthHugePages = size_t{4} << 20U;
  void* memory = nullptr;
  if (libc::allocateAligned(&memory, alignment, bytes) != 0) return nullptr;
  if (bytes >= kWorthHugePages) {
    const size_t toNextPage = -reinterpret_cast<size_t>(memory) % libc::setting(libc::kPageSizeSetting);
    libc::advise(static_cast<u8*>(memory) + toNextPage, bytes - toNextPage, libc::kAdviseHugePages);
  }
  return memory;
}

static inline void releaseToHeap(void* /*context*/, void* memory, size_t /*bytes*/) { libc::release(memory); }

/// Copies what two versions of a struct that begins with `size` have in common.
template <class Struct>
static inline void copyCommonFields(Struct& to, const Struct& from) {
  const size_t size = to.size;
  __builtin_memcpy(&to, &from, size < from.size ? size : from.size);
  to.size = size;
}

static inline const char* faultIn(const kiln_options& options, bool isForGpu) {
  if (options.threads < 0) return "`threads` is negative";
  if ((options.allocator.allocate == nullptr) != (options.allocator.release == nullptr)) {
    return "an allocator needs both `allocate` and `release`";
  }
  if (reinterpret_cast<size_t>(options.workspace) % KILN_ALIGNMENT != 0) {
    return "`workspace` is not aligned to KILN_ALIGNMENT";
  }
  if (options.workspace == nullptr && options.workspace_bytes != 0) return "`workspace` is null";
  if (options.workspace != nullptr && isForGpu) return "a CUDA build cannot use the caller's `workspace`";
  return nullptr;
}

/// Returns what is wrong with the options, or null.
static inline const char* readOptions(const kiln_descriptor& descriptor, const kiln_options* given,
                                      Settings& settings) {
  const bool isForGpu = detailsOf(descriptor).gpuCount > 0;
  kiln_options options{};
  options.size = sizeof options;
  if (given != nullptr) {
    if (given->size < sizeof given->size) return "the options' `size` must be sizeof(kiln_options)";
    copyCommonFields(options, *given);
  }
  const auto asSize = [](u64 bytes) { return bytes < kTooLarge ? static_cast<i64>(bytes) : kTooLarge - 1; };
  settings.budget = options.memory_budget != 0 ? asSize(options.memory_budget) : kFollowMachine;
  if (options.workspace != nullptr) {
    const i64 own = asSize(options.workspace_bytes);
    settings.budget = settings.budget == kFollowMachine ? own : minimum(settings.budget, own);
  }
  const i64 threads = options.threads > 0 ? options.threads : machine::usableCpus();
  settings.threads = isForGpu ? kGpuWorkers : static_cast<int>(minimum(threads, kMaxWorkers));
  settings.mayStartThreads = options.threads != 1;
  settings.seed = options.seed;
  settings.devices = options.devices;
  settings.weightsFile = options.weights_file;
  settings.synchronize = options.synchronize != 0;
  settings.allocator = options.allocator.allocate != nullptr
                           ? options.allocator
                           : kiln_allocator{allocateFromHeap, releaseToHeap, nullptr};
  settings.ownWorkspace = static_cast<u8*>(options.workspace);
  settings.interrupt = options.interrupt;
  settings.interruptContext = options.interrupt_context;
  return faultIn(options, isForGpu);
}

/// Without a budget, a workspace may take three quarters of what is available, counting the one it replaces.
/// The rest is left for results, threads and the host.
static inline i64 budgetOf(const Settings& settings, i64 heldBytes) {
  if (settings.budget != kFollowMachine) return settings.budget;
  return maximum(addSizes(machine::availableMemory(), heldBytes) / 4 * 3, heldBytes);
}

}  // namespace kn
