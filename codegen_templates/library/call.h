#pragma once

#include "codegen_templates/thread_pool.h"
#include "codegen_templates/types.h"
#include "runtime/include/kiln/abi.h"

// What the shell of a library hands to the code of an entry. By then the arguments are valid, the workspace
// is allocated, and the floating-point mode is set.

namespace kn {

constexpr int kFailureValues = 3;

/// The check that failed, and the numbers for its message.
struct Failure {
  i32 site;
  i64 values[kFailureValues];
};

struct Call {
  const i64* symbols;            ///< The entry's dims, then the symbols that the plan chose.
  const void* const* arguments;  ///< Scalars too are passed by pointer.
  void* const* results;
  void* const* state;  ///< The entry writes these only after its last check.
  u8* workspace;
  const i64* offsets;     ///< Of each buffer: in the workspace, or in one worker's part of its arena.
  const i64* arenaBytes;  ///< The distance between two workers' parts of each arena.
  Team team;

  /// Fails the call; any thread may. The first failure is the one that is reported.
  [[gnu::cold]] KN_SHARED void fail(i32 site, i64 a = 0, i64 b = 0, i64 c = 0);
  [[gnu::always_inline]] bool failed() const { return __atomic_load_n(&hasFailed, __ATOMIC_RELAXED); }

  /// Counts steps that advanced a loop's carries; any thread may.
  [[gnu::always_inline]] void tally(int loop, i64 steps) const {
    __atomic_fetch_add(&loops[loop].forward_steps, steps, __ATOMIC_RELAXED);
  }

  // The rest is the shell's.
  kiln_loop_report* loops;
  kiln_kernel_time* kernelTimes;  ///< Null unless the instance is being profiled.
  bool hasFailed;
  Failure failure;
};

using EntryFunction = void (*)(Call& call);

KN_SHARED i64 nanosecondsNow();

}  // namespace kn
