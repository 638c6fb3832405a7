#include "compiler/support/threads.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <list>
#include <mutex>
#include <thread>
#include <utility>

#include "compiler/support/headroom.h"
#include "compiler/support/setting.h"
#include "compiler/support/stack.h"

namespace kiln {
namespace {

constexpr int64_t kLargeStackBytes = 128 * kMebibyte;
constexpr int64_t kHelperStackBytes = 32 * kMebibyte;
/// Enough for Clang, and for a model at the language's limits.
constexpr int64_t kLeastStackBytes = 8 * kMebibyte;
/// A thread's stack, its heap and its work. One that starts with too little is aborted by glibc.
constexpr int64_t kRoomPerThread = 512 * kMebibyte;

/// Work that starts at once on its own thread, if the system grants one.
class Job {
 public:
  Job(std::function<void()> work, size_t stackBytes) : work_(std::move(work)) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stackBytes);
    started_ = pthread_create(&thread_, &attributes, run, this) == 0;
    pthread_attr_destroy(&attributes);
  }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() { join(); }

  /// Returns whether the work has run.
  bool await() {
    const bool hasRun = join();
    if (failure_) std::rethrow_exception(failure_);
    return hasRun;
  }

 private:
  bool join() { return std::exchange(started_, false) && pthread_join(thread_, nullptr) == 0; }

  static void* run(void* argument) {
    Job& job = *static_cast<Job*>(argument);
    try {
      job.work_();
    } catch (...) {
      job.failure_ = std::current_exception();
    }
    return nullptr;
  }

  std::function<void()> work_;
  std::exception_ptr failure_;
  pthread_t thread_{};
  bool started_ = false;
};

thread_local bool runsWithoutThreads = false;

void runWithoutThreads(const std::function<void()>& work) {
  // Two at once would both count on the same memory.
  static std::mutex turn;
  const std::scoped_lock lock(turn);
  requireHeadroom(kLeastStackBytes + kMebibyte);
  const int64_t bytes =
      std::clamp(headroom() / 8 / kMebibyte * kMebibyte, kLeastStackBytes, kLargeStackBytes);
  const Setting alone(runsWithoutThreads, true);
  runOnNewStack(bytes, work);
}

}  // namespace

void runOnLargeStack(const std::function<void()>& work) {
  if (runsWithoutThreads) return work();
  if (headroom() < kRoomPerThread || !Job(work, kLargeStackBytes).await()) runWithoutThreads(work);
}

void runInParallel(size_t count, const std::function<void(size_t)>& task) {
  std::atomic<size_t> next = 0;
  const auto takeTasks = [&] {
    for (size_t i = next++; i < count; i = next++) task(i);
  };
  const size_t affordable = runsWithoutThreads ? 0 : headroom() / kRoomPerThread;
  const size_t threads = std::min<size_t>({count, std::thread::hardware_concurrency(), affordable});
  std::list<Job> helpers;
  for (size_t i = 1; i < threads; ++i) helpers.emplace_back(takeTasks, kHelperStackBytes);
  takeTasks();
  for (Job& helper : helpers) helper.await();
}

}  // namespace kiln
