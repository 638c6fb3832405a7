#include "compiler/support/threads.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <list>
#include <thread>
#include <utility>

namespace kiln {
namespace {

constexpr size_t kMebibyte = size_t{1} << 20U;

/// Work that starts at once on its own thread if it can, and otherwise runs when it is awaited.
class Job {
 public:
  Job(std::function<void()> work, size_t stackBytes) : work_(std::move(work)) {
    // An address-space limit may refuse a large stack and still grant a smaller one.
    for (; !started_ && stackBytes >= 8 * kMebibyte; stackBytes /= 4) started_ = start(stackBytes);
  }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() { join(); }

  void await() {
    if (!join()) work_();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  bool start(size_t stackBytes) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stackBytes);
    const int error = pthread_create(&thread_, &attributes, run, this);
    pthread_attr_destroy(&attributes);
    return error == 0;
  }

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

}  // namespace

void runOnLargeStack(const std::function<void()>& work) { Job(work, 128 * kMebibyte).await(); }

void runInParallel(size_t count, const std::function<void(size_t)>& task) {
  std::atomic<size_t> next = 0;
  const auto takeTasks = [&] {
    for (size_t i = next++; i < count; i = next++) task(i);
  };
  const size_t threads = std::min<size_t>(count, std::thread::hardware_concurrency());
  std::list<Job> helpers;
  for (size_t i = 1; i < threads; ++i) helpers.emplace_back(takeTasks, 32 * kMebibyte);
  takeTasks();
  for (Job& helper : helpers) helper.await();
}

}  // namespace kiln
