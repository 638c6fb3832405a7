#pragma once

#include "codegen_templates/library/call.h"
#include "codegen_templates/library/system_threads.h"

namespace kn::cuda {
namespace {

/// Where the threads of one call wait for each other: the calling thread, and a helper for each further
/// device. All zeros is the start of a call.
class Rendezvous {
 public:
  static u32 read(const u32& word) { return __atomic_load_n(&word, __ATOMIC_SEQ_CST); }

  /// Changes a word that another thread may be waiting on. What this thread wrote before comes with it.
  void add(u32& word, u32 amount = 1) {
    __atomic_fetch_add(&word, amount, __ATOMIC_SEQ_CST);
    __atomic_fetch_add(&changes_, 1, __ATOMIC_SEQ_CST);
    if (read(sleepers_) != 0)
      threads::systemCall(threads::kFutexCall, &changes_, threads::kFutexWake, long{KILN_MAX_DEVICES});
  }

  /// Returns false if that takes so long that the thread should see to other things.
  template <class Ready>
  bool sleepUntil(const Ready& isReady) {
    for (int spin = 0; spin < kSpins; ++spin) {
      if (isReady()) return true;
      threads::relax();
    }
    const i64 deadline = nanosecondsNow() + kPatience.nanoseconds;
    __atomic_fetch_add(&sleepers_, 1, __ATOMIC_SEQ_CST);
    for (u32 seen = read(changes_); !isReady() && nanosecondsNow() < deadline; seen = read(changes_))
      threads::systemCall(threads::kFutexCall, &changes_, threads::kFutexWait, long{seen}, &kPatience);
    __atomic_fetch_sub(&sleepers_, 1, __ATOMIC_SEQ_CST);
    return isReady();
  }

  /// The call has failed.
  void stop() {
    if (!isStopped()) add(stops_);
  }
  bool isStopped() const { return read(stops_) != 0; }

  /// A helper uses its device only between these two.
  void enter() {
    for (add(active_); isPaused(); add(active_)) {
      leave();
      while (!sleepUntil([&] { return !isPaused(); })) {
      }
    }
  }
  void leave() { add(active_, -1U); }

  /// The calling thread has every device to itself between these two.
  void pause() {
    add(pauses_);
    while (!sleepUntil([&] { return read(active_) == 0; })) {
    }
  }
  void resume() { add(pauses_, -1U); }
  bool isPaused() const { return read(pauses_) != 0; }

 private:
  /// About a hundred microseconds, in which a GPU usually answers.
  static constexpr int kSpins = 4096;
  static constexpr libc::Time kPatience = {0, 20'000'000};

  u32 changes_;
  u32 sleepers_;
  u32 stops_;
  u32 active_;
  u32 pauses_;
};

}  // namespace
}  // namespace kn::cuda
