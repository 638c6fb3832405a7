#pragma once

#include "codegen_templates/cpu/thread_pool.h"

namespace kn {

/// Concurrency throttling for the calls of one entry. Whether a worker pays depends on how far data must
/// travel between cores, which no compiler can know and a hypervisor may change. So now and then a round of
/// calls tries half or twice as many, and the faster number stays. It starts as all zeros.
class Throttle {
 public:
  /// The first moves the data to its new cores, and does not count.
  static constexpr int kCallsPerRound = 3;
  static constexpr int kCallsBetweenTrials = 128;
  /// Fewer workers may have won only because another process held a core, so more soon get a second chance.
  static constexpr int kCallsBeforeRetrial = 6;
  /// Calls of no more nanoseconds can afford their first trial at once.
  static constexpr i64 kShortCall = 25'000'000;

  /// The most workers for the next call.
  [[gnu::always_inline]] int limit() const { return trial_ != 0 ? trial_ : settledLimit(); }
  /// A call that shares nothing need not read the clock.
  [[gnu::always_inline]] bool wantsTime() const { return wanted_ > 1; }

  /// For calls of another size.
  [[gnu::always_inline]] void restart() { limit_ = trial_ = wanted_ = calls_ = 0; }

  /// `wanted` is the most workers that any loop of the call asked for.
  [[gnu::always_inline]] void record(int wanted, i64 nanoseconds) {
    wanted_ = wanted;
    if (wanted > 1) return countCall(nanoseconds);
    calls_ = 0;
  }

 private:
  struct Times {
    i64 least;
    i64 most;
  };

  [[gnu::always_inline]] int settledLimit() const { return limit_ != 0 ? limit_ : kMaxWorkers; }

  [[gnu::always_inline]] void countCall(i64 time) {
    ++callsSinceTrial_;
    if (++calls_ == 1) return;
    round_ = calls_ == 2 ? Times{time, time} : Times{minimum(round_.least, time), maximum(round_.most, time)};
    trial_ != 0 ? judgeTrial() : watchRound();
  }

  [[gnu::always_inline]] void watchRound() {
    if (calls_ < kCallsPerRound) return;
    calls_ = 0;
    // The data may decide how much work a call is, and the limit was found for less.
    if (round_.least > 2 * settled_.most) limit_ = 0;
    const bool isDue = callsSinceTrial_ >= kCallsBetweenTrials || (!isPatient_ && round_.most <= kShortCall);
    if (isDue || limit_ == 0) settled_ = round_;
    if (!isDue) return;
    const int workers = static_cast<int>(minimum(wanted_, settledLimit()));
    trial_ = workers == 1 || (workers < wanted_ && triesMore_) ? 2 * workers : workers / 2;
    triesMore_ = trial_ > workers;
  }

  /// Calls may differ in their work, so fewer workers must win clearly, and more need not.
  [[gnu::always_inline]] void judgeTrial() {
    const bool wins = triesMore_ ? round_.least < settled_.most : 16 * round_.most < 15 * settled_.least;
    if (wins && calls_ < kCallsPerRound) return;
    if (wins) {
      limit_ = trial_;
      settled_ = round_;
    }
    // A win is followed up at once, unless it has reached an end.
    isPatient_ = !wins || trial_ == 1 || trial_ >= wanted_;
    callsSinceTrial_ = wins && !triesMore_ ? kCallsBetweenTrials - kCallsBeforeRetrial : 0;
    triesMore_ = triesMore_ == wins;
    trial_ = calls_ = 0;
  }

  int limit_;  // Or 0 for none.
  int trial_;  // The limit that is being tried, or 0.
  int wanted_;
  int calls_;  // In this round.
  int callsSinceTrial_;
  bool isPatient_;
  bool triesMore_;
  Times round_;
  Times settled_;
};

}  // namespace kn
