#include "python/native/shared_model.h"

#include <pthread.h>
#include <unistd.h>

#include <cfenv>
#include <chrono>

#include "runtime/error.h"

namespace kiln::python {
namespace {

constexpr std::chrono::milliseconds kWaitBetweenSignals(100);

/// Between the first process and this one.
int forkCount = 0;

[[gnu::constructor]] void countForks() {
  pthread_atfork(nullptr, nullptr, [] { ++forkCount; });
}

}  // namespace

void handleSignals() {
  if (gettid() != getpid()) return;  // Python runs handlers only on its main thread.
  const nanobind::gil_scoped_acquire held;
  // A call has a floating-point mode of its own.
  std::fenv_t callsMode;
  std::fegetenv(&callsMode);
  std::fesetenv(FE_DFL_ENV);
  const bool hasRaised = PyErr_CheckSignals() != 0;
  std::fesetenv(&callsMode);
  if (hasRaised) throw nanobind::python_error();
}

SharedModel::Turn::Turn(SharedModel& shared) : shared_(shared) {
  if (shared.isInOwnCall())
    throw runtime::Error(Fault::Usage,
                         "this model is in the middle of a call, so a signal's handler may only read it");
  while (!shared.mutex_.try_lock() && !shared.mutex_.try_lock_for(kWaitBetweenSignals)) {
    if (shared.forksAtTurn_ != forkCount)
      throw runtime::Error(Fault::Usage,
                           "another thread was using this model when the process forked; open it again");
    handleSignals();
  }
  shared.forksAtTurn_.store(forkCount, std::memory_order_relaxed);
  shared.user_.store(std::this_thread::get_id(), std::memory_order_relaxed);
}

SharedModel::Turn::~Turn() {
  shared_.user_.store({}, std::memory_order_relaxed);
  shared_.mutex_.unlock();
}

}  // namespace kiln::python
