#pragma once

#include "codegen_templates/cpu/thread_pool.h"
#include "codegen_templates/library/system_threads.h"

// The caller offers a job to each worker, works on it, and then withdraws the offers that nobody took. So it
// never waits for a thread that is asleep, slow to start or lost in a fork.

namespace kn::pool {

using namespace threads;

/// A few hundred microseconds: longer than most serial stretches of a call, and than a wake-up.
constexpr int kSpins = 16384;
constexpr int kSpinsPerYield = 2048;
constexpr i64 kMaxBatchesPerWorker = 256;
constexpr i64 kMaxRangesPerWorker = 8;
/// The caller goes on polling while it waits for a worker.
constexpr libc::Time kWaitBetweenPolls = {0, 50'000'000};
constexpr u64 kEndUnit = u64{1} << 32U;

/// A mailbox's state. Asleep is Idle with the worker in the kernel; Awaited is Running with the caller there.
enum State : u32 { kIdle, kAsleep, kOffered, kRunning, kAwaited, kStopped };

using Mailbox = Pool::Mailbox;

KN_INLINE u32 stateOf(const Mailbox& box) { return __atomic_load_n(&box.state, __ATOMIC_ACQUIRE); }

KN_INLINE bool changeState(Mailbox& box, u32 from, u32 to) {
  return __atomic_compare_exchange_n(&box.state, &from, to, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

/// Sets the state, and wakes the other side if it sleeps.
static void announce(Mailbox& box, State state) {
  const u32 previous = __atomic_exchange_n(&box.state, state, __ATOMIC_ACQ_REL);
  if (previous == kAsleep || previous == kAwaited) systemCall(kFutexCall, &box.state, kFutexWake, 1L);
}

static void waitWhile(Mailbox& box, State spinning, State sleeping) {
  for (int spin = 1; spin <= kSpins; ++spin) {
    if (stateOf(box) != spinning) return;
    relax();
    if (spin % kSpinsPerYield == 0) yieldProcessor();
  }
  if (!changeState(box, spinning, sleeping)) return;
  const bool isCaller = sleeping == kAwaited;
  while (stateOf(box) == sleeping) {
    systemCall(kFutexCall, &box.state, kFutexWait, long{sleeping}, isCaller ? &kWaitBetweenPolls : nullptr);
    if (isCaller) pollPool(*box.pool);
  }
}

/// Returns -1 when none is left. Thieves take from the back, so that the owner keeps the same batches each
/// time.
static i64 takeBatch(Mailbox& box, bool isOwner) {
  u64 batches = __atomic_load_n(&box.batches, __ATOMIC_RELAXED);
  while (batches % kEndUnit < batches / kEndUnit) {
    const u64 rest = isOwner ? batches + 1 : batches - kEndUnit;
    if (__atomic_compare_exchange_n(&box.batches, &batches, rest, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
      return static_cast<i64>(isOwner ? batches % kEndUnit : rest / kEndUnit);
    }
  }
  return -1;
}

static void work(Pool& pool, const Pool::Job& job, int worker) {
  for (int step = 0; step < job.workers; ++step) {
    Mailbox& box = pool.mailboxes[(worker + step) % job.workers];
    for (i64 batch = takeBatch(box, step == 0); batch >= 0; batch = takeBatch(box, step == 0)) {
      const i64 first = batch * job.tasksPerBatch;
      const i64 end = minimum(first + job.tasksPerBatch, job.tasks);
      for (i64 task = first; task < end; ++task) job.function(job.context, task, worker);
    }
  }
}

static void* serve(void* argument) {
  Mailbox& box = *static_cast<Mailbox*>(argument);
  Pool& pool = *box.pool;
  while (stateOf(box) != kStopped) {
    waitWhile(box, kIdle, kAsleep);
    if (!changeState(box, kOffered, kRunning)) continue;
    work(pool, Pool::Job(box.job), static_cast<int>(&box - pool.mailboxes));
    announce(box, kIdle);
  }
  return nullptr;
}

static void forgetThreadsIfForked(Pool& pool) {
  if (pool.threadCount > 0 && pool.process != processId()) pool.threadCount = 0;
}

/// New threads inherit the call's floating-point mode, which is the same in every call.
static void startThreads(Pool& pool, int count) {
  forgetThreadsIfForked(pool);
  pool.process = processId();
  const BlockedSignals blocked;
  while (pool.threadCount < count && !pool.exhausted) {
    Mailbox& box = pool.mailboxes[pool.threadCount + 1];
    box.pool = &pool;
    box.state = kIdle;
    pool.exhausted = createThread(&pool.threads[pool.threadCount], nullptr, serve, &box) != 0;
    if (!pool.exhausted) ++pool.threadCount;
  }
}

/// How many of the wanted workers there are, the caller included.
static int availableWorkers(Pool& pool, int wanted) {
  if (wanted > pool.wanted) pool.wanted = wanted;
  if (pool.limit != 0 && wanted > pool.limit) wanted = pool.limit;
  if (pool.missedAJob) forgetThreadsIfForked(pool);
  pool.missedAJob = false;
  if (pool.threadCount + 1 < wanted && !pool.exhausted) startThreads(pool, wanted - 1);
  return static_cast<int>(minimum(wanted, pool.threadCount + 1));
}

}  // namespace kn::pool

namespace kn {

bool pollPool(Pool& pool) {
  if (pool.poll == nullptr || !pool.poll(pool.pollContext)) return false;
  __atomic_store_n(&pool.isInterrupted, true, __ATOMIC_RELAXED);
  return true;
}

void closePool(Pool& pool) {
  pool::forgetThreadsIfForked(pool);
  for (int i = 0; i < pool.threadCount; ++i) pool::announce(pool.mailboxes[i + 1], pool::kStopped);
  for (int i = 0; i < pool.threadCount; ++i) pool::joinThread(pool.threads[i], nullptr);
  pool.threadCount = 0;
  pool.exhausted = false;
}

void runTasks(Team team, i64 tasks, TaskFunction function, const void* context) {
  Pool& pool = *team.pool;
  const int workers =
      pool::availableWorkers(pool, static_cast<int>(minimum(minimum(team.workers, tasks), kMaxWorkers)));
  const i64 tasksPerBatch = ceilDiv(tasks, workers * pool::kMaxBatchesPerWorker);
  const Pool::Job job = {function, context, tasks, tasksPerBatch, workers};
  const u64 batches = ceilDiv(tasks, tasksPerBatch);
  for (int i = 0; i < workers; ++i) {
    pool.mailboxes[i].job = job;
    pool.mailboxes[i].batches = batches * i / workers + batches * (i + 1) / workers * pool::kEndUnit;
  }
  for (int i = 1; i < workers; ++i) pool::announce(pool.mailboxes[i], pool::kOffered);
  pool::work(pool, job, 0);
  for (int i = 1; i < workers; ++i) {
    if (pool::changeState(pool.mailboxes[i], pool::kOffered, pool::kIdle)) {
      pool.missedAJob = true;
    } else {
      pool::waitWhile(pool.mailboxes[i], pool::kRunning, pool::kAwaited);
    }
  }
}

void runRanges(Team team, i64 extent, i64 grain, i64 workPerItem, RangeFunction function,
               const void* context) {
  const i64 grains = ceilDiv(extent, grain);
  // Several ranges each let a quick worker relieve a slow one, but only long ones repay their start.
  const i64 itemsPerRange = ceilDiv(4 * kThresholds.workPerWorker, maximum(workPerItem, 1));
  const i64 rangesEach =
      minimum(maximum(extent / itemsPerRange / team.workers, 1), pool::kMaxRangesPerWorker);
  const i64 ranges = minimum(grains, rangesEach * team.workers);
  parallelFor(team, ranges, [=](i64 range, int) {
    function(context, grains * range / ranges * grain,
             minimum(grains * (range + 1) / ranges * grain, extent));
  });
}

}  // namespace kn
