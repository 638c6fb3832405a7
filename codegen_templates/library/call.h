#pragma once

#include "codegen_templates/common/types.h"
#include "codegen_templates/cpu/thread_pool.h"
#include "codegen_templates/library/undo_log.h"
#include "runtime/include/kiln/abi.h"

// What the shell of a library hands to the code of an entry. By then the arguments are valid, the workspace
// is allocated, and the floating-point mode is set.

namespace kn {

constexpr int kFailureValues = 3;

/// The site of a failure that is no check's: the host ended the call.
constexpr i32 kInterruptedSite = -1;

/// The check that failed, and the numbers for its message.
struct Failure {
  i32 site;
  i64 values[kFailureValues];
};

/// How a call asks its host whether to go on.
struct Interrupt {
  i32 (*ask)(void* context);  ///< Null if the host never interrupts, or the call can no longer be undone.
  void* context;
  const void* thread;  ///< The calling thread, which alone may ask.
  i64 due;             ///< When to ask next, or 0 before the first poll.
  bool hasAsked;
};

struct Call {
  const i64* symbols;            ///< The entry's dims, then the symbols that the plan chose.
  const void* const* arguments;  ///< Scalars too are passed by pointer.
  void* const* results;
  void* const* state;  ///< Until it commits, the entry writes only rows that it has logged.
  UndoLogs* undoLogs;
  u8* workspace;
  const i64* offsets;     ///< Of each buffer: in the workspace, or in one worker's part of its arena.
  const i64* arenaBytes;  ///< The distance between two workers' parts of each arena.
  Team team;

  /// Fails the call; any thread may. The first failure is the one that is reported.
  [[gnu::cold]] KN_SHARED void fail(i32 site, i64 a = 0, i64 b = 0, i64 c = 0);
  [[gnu::always_inline]] bool failed() const { return __atomic_load_n(&hasFailed, __ATOMIC_RELAXED); }

  /// Lets the host interrupt the call, if that is due, and returns `failed()`. Any thread may; it takes a few
  /// nanoseconds.
  [[gnu::cold]] KN_SHARED bool poll();
  /// Whether the state may be written with no log. From here on the call cannot be interrupted.
  KN_SHARED bool commit();

  /// Counts steps that advanced a loop's carries; any thread may.
  [[gnu::always_inline]] void countSteps(int loop, i64 steps) const {
    __atomic_fetch_add(&loops[loop].forward_steps, steps, __ATOMIC_RELAXED);
  }

  // The rest is the shell's.
  kiln_loop_report* loops;
  kiln_kernel_time* kernelTimes;  ///< Null unless the instance is being profiled.
  bool hasFailed;
  Failure failure;
  Interrupt interrupt;
};

using EntryFunction = void (*)(Call& call);

KN_SHARED i64 nanosecondsNow();

}  // namespace kn
