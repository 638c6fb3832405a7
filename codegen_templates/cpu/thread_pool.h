#pragma once

#include "codegen_templates/common/thresholds.h"

// Parallel loops. Exactly one translation unit of a library includes thread_pool_impl.h.

namespace kn {

constexpr int kMaxWorkers = 128;

using TaskFunction = void (*)(const void* context, i64 task, int worker);
using RangeFunction = void (*)(const void* context, i64 begin, i64 end);
/// Returns whether the work at hand is no longer wanted. Any thread may call it.
using PollFunction = bool (*)(void* context);

/// The threads of one model instance. All zeros is a pool with no threads yet: they start when a loop first
/// needs them. It must not move after that, and one thread at a time may use it.
struct Pool {
  struct Job {
    TaskFunction function;
    const void* context;
    i64 tasks;
    i64 tasksPerBatch;
    int workers;
  };

  /// All that passes between the caller and one worker, in one cache line.
  struct alignas(64) Mailbox {
    Job job;
    u64 batches;  ///< Those not yet taken: the first in the low half, the end in the high half.
    Pool* pool;
    u32 state;
  };

  Mailbox mailboxes[kMaxWorkers];  ///< The first is the caller's.
  unsigned long threads[kMaxWorkers];
  int threadCount;
  int process;      ///< The process that the threads belong to.
  bool exhausted;   ///< The system refused a thread, so this call asks for no more.
  bool missedAJob;  ///< A worker did not turn up last time, which may mean that this is a forked child.
  int limit;        ///< The most workers that a loop of this call gets, or 0 for no limit.
  int wanted;       ///< The most that one has asked for.

  PollFunction poll;  ///< Or null.
  void* pollContext;
  bool isInterrupted;  ///< `poll` has said so.
};

/// Who runs a loop: the caller and up to `workers - 1` threads of `pool`. A task must run its own loops
/// `alone`, or with `Team{}` if they are too short to need interrupting.
struct Team {
  Pool* pool = nullptr;
  int workers = 1;
};

KN_INLINE Team alone(Team team) { return {team.pool, 1}; }

/// A thread that was refused in a shortage may be granted now, and an interruption is over.
KN_INLINE void beginCall(Pool& pool, PollFunction poll, void* context, int limit = 0) {
  pool.exhausted = false;
  pool.limit = limit;
  pool.wanted = 1;
  pool.poll = poll;
  pool.pollContext = context;
  pool.isInterrupted = false;
}

[[gnu::cold]] KN_SHARED bool pollPool(Pool& pool);

/// Whether a routine should skip an item of its work, and so leave its result unspecified. Every `period`th
/// item polls.
KN_INLINE bool isInterrupted(Team team, i64 item = 0, i64 period = 1) {
  return team.pool != nullptr && (__atomic_load_n(&team.pool->isInterrupted, __ATOMIC_RELAXED) ||
                                  (item % period == period - 1 && pollPool(*team.pool)));
}

/// Stops and joins the threads, and leaves the pool as new.
KN_SHARED void closePool(Pool& pool);

KN_SHARED void runTasks(Team team, i64 tasks, TaskFunction function, const void* context);
KN_SHARED void runRanges(Team team, i64 extent, i64 grain, i64 workPerItem, RangeFunction function,
                         const void* context);

/// The part of a team that is worth waking for `items` things of about `workPerItem` cycles each.
KN_INLINE Team teamFor(Team team, i64 items, i64 workPerItem) {
  i64 work = 0;
  if (__builtin_mul_overflow(items, workPerItem, &work)) return team;
  if (work < 2 * kThresholds.workPerWorker) return {};
  return {team.pool, static_cast<int>(minimum(team.workers, work / kThresholds.workPerWorker))};
}

/// Calls `f(task, worker)` for each task, with `worker < minimum(team.workers, tasks)`. Each worker starts on
/// the same run of tasks in every call, so it finds its data in its cache, and then helps the others.
template <class F>
KN_INLINE void parallelFor(Team team, i64 tasks, const F& f) {
  if (team.workers <= 1 || tasks <= 1) {
#pragma GCC unroll 1
    for (i64 task = 0; task < tasks; ++task) f(task, 0);
    return;
  }
  runTasks(
      team, tasks,
      [](const void* body, i64 task, int worker) { (*static_cast<const F*>(body))(task, worker); }, &f);
}

/// Calls `f(begin, end)` on non-empty ranges that cover [0, extent) and begin at multiples of `grain`.
template <class F>
KN_INLINE void parallelRange(Team team, i64 extent, i64 grain, i64 workPerItem, const F& f) {
  team = extent <= grain ? Team{} : teamFor(team, extent, workPerItem);
  if (team.workers <= 1) {
    if (extent > 0) f(i64{0}, extent);
    return;
  }
  runRanges(
      team, extent, grain, workPerItem,
      [](const void* body, i64 begin, i64 end) { (*static_cast<const F*>(body))(begin, end); }, &f);
}

}  // namespace kn
