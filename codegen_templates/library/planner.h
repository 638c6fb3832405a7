#pragma once

#include "codegen_templates/library/tables.h"
#include "codegen_templates/library/tape_schedule.h"

// Chooses, for given dims and a budget, the symbols that an entry's code leaves open. Built libraries and the
// compiler's reports both run this code, so a prediction is exact.

namespace kn {

/// What work that is cut into chunks, such as a convolution, may use when memory is plentiful.
constexpr i64 kFullQuota = i64{16} << 20U;
/// Smaller chunks than this cost more time than replaying a loop does.
constexpr i64 kLeanQuota = i64{256} << 10U;

/// The most that each device's workspace may take.
struct Budget {
  explicit Budget(i64 each) {
    for (i64& limit : bytes) limit = each;
  }

  i64 bytes[KILN_MAX_DEVICES];
};

namespace {

class Planner {
 public:
  /// The plan is left in `slots`, of which there are `planSlotCount`.
  Planner(const kiln_entry& entry, i64* slots) : entry_(entry), details_(detailsOf(entry)), slots_(slots) {}

  const kiln_entry& entry() const { return entry_; }
  const EntryDetails& details() const { return details_; }
  i64 operator[](Slot slot) const { return slots_[slot]; }
  i64 workspaceBytes() const { return slots_[details_.workspaceBytes]; }
  i64 workspaceBytes(int device) const { return slots_[details_.arenaBytes[device]]; }

  i64 largestWorkspace() const {
    i64 largest = 0;
    for (int device = 0; device < details_.deviceCount; ++device)
      largest = maximum(largest, workspaceBytes(device));
    return largest;
  }

  /// The first device whose workspace does not fit, or -1.
  int deviceOver(const Budget& budget) const {
    for (int device = 0; device < details_.deviceCount; ++device) {
      if (workspaceBytes(device) > budget.bytes[device] || workspaceBytes(device) == kTooLarge) return device;
    }
    return -1;
  }
  bool fits(const Budget& budget) const { return deviceOver(budget) < 0; }

  /// Computes the sizes that need nothing else, which are in the entry's `slot_count` slots.
  void setDims(const i64* dims) {
    for (int dim = 0; dim < entry_.dim_count; ++dim) slots_[dim] = dims[dim];
    run(details_.symbolCount, entry_.slot_count);
  }

  void setDim(int dim, i64 size) {
    slots_[dim] = size;
    setDims(slots_);
  }

  /// Makes the plan for plentiful memory.
  void planFreely(int threads) {
    replays_ = 0;
    isLean_ = false;
    evaluate(kTooLarge, kFullQuota, threads);
  }

  /// Makes the plan with the fewest snapshots, the smallest chunks and every replay, which is the smallest or
  /// close to it.
  void planTightly() {
    replays_ = details_.stretchCount;
    isLean_ = true;
    evaluate(0, 1, 1);
  }

  /// Makes the fastest plan that fits and returns true, or else makes the smallest. Threads get what memory
  /// is left over, unless that leaves half of them idle and replaying once would not.
  bool planWithin(const Budget& budget, int threads) {
    if (!descendTo(budget)) {
      descendTo(Budget(leastBytes_));
      return false;
    }
    const int fitting = mostWorkers(budget, threads);
    // A GPU has so many workers that a few times more repay the replay, even if most are still idle.
    const int wanted = details_.resultDevices != nullptr && 4 * fitting < threads ? 4 * fitting : threads;
    if (2 * fitting > threads || !replayingOnceFits(budget, wanted)) {
      setWorkers(fitting);
    } else if (wanted < threads) {
      setWorkers(mostWorkers(budget, threads));
    }
    keepWhatFits(budget);
    return true;
  }

  /// Fills the slots for statistics, of which there must then be `workSlotCount`.
  void evaluateWork() { run(details_.planSlotCount, details_.workSlotCount); }

  kiln_loop_report reportOn(int loop) const {
    const TapeDetails& tape = details_.tapes[loop];
    const i64 steps = costsOf(tape).isUnbounded() ? -1 : slots_[tape.steps];
    if (tape.segment == kNoSlot) return {tape.source, KILN_SCHEDULE_NONE, steps, 0, 0, steps};
    const i64 segment = slots_[tape.segment];
    const i64 snapshots = slots_[tape.snapshots];
    if (steps < 0) return {tape.source, KILN_SCHEDULE_BINOMIAL, steps, segment, snapshots, steps};
    const bool replaysOnce = snapshots == everyKth(steps, segment).snapshots && tape.pinnedSnapshots == 0;
    const kiln_schedule replay = replaysOnce ? KILN_SCHEDULE_EVERY : KILN_SCHEDULE_BINOMIAL;
    if (snapshots == 0) return {tape.source, KILN_SCHEDULE_STORE, steps, segment, 0, steps};
    const i64 forOneReader = forwardSteps(steps, segment, snapshots);
    const i64 replayed = addSizes(multiplySizes(slots_[tape.firstReaders], addSizes(forOneReader, -steps)),
                                  multiplySizes(slots_[tape.laterReaders], forOneReader));
    return {tape.source, replay, steps, segment, snapshots, addSizes(steps, replayed)};
  }

 private:
  /// Tries plans from the fastest to the smallest. They do not depend on the budget, so the least of them is
  /// exactly the least budget that works.
  bool descendTo(const Budget& budget) {
    leastBytes_ = kTooLarge;
    return descendIn(false, budget) || (details_.lean != kNoSlot && descendIn(true, budget));
  }

  bool descendIn(bool isLean, const Budget& budget) {
    isLean_ = isLean;
    const auto fitsWith = [&](i64 tapeQuota, i64 chunkQuota) {
      for (replays_ = 0;; replays_ = details_.stretchCount) {
        evaluate(tapeQuota, chunkQuota, 1);
        leastBytes_ = minimum(leastBytes_, largestWorkspace());
        if (fits(budget) || replays_ == details_.stretchCount) return fits(budget);
      }
    };
    for (i64 chunk = kFullQuota; chunk >= kLeanQuota; chunk /= 2) {
      if (fitsWith(kTooLarge, chunk)) return true;
    }
    for (i64 quota = maximum(largestTape(), kLeanQuota); quota > 0;) {
      quota -= quota / 8 + 1;
      if (fitsWith(quota, minimum(quota / 2 + 1, kFullQuota))) return true;
    }
    return false;
  }

  /// A thread gains more than a replay of straight-line code costs, so this may replay all of that.
  int mostWorkers(const Budget& budget, int threads) {
    const int replays = replays_;
    if (!fitsWithReplays(budget, details_.stretchCount)) fitsWithReplays(budget, replays);
    int fitting = 1;
    for (int tooMany = threads + 1; tooMany - fitting > 1;) {
      const int workers = (fitting + tooMany) / 2;
      setWorkers(workers);
      (fits(budget) ? fitting : tooMany) = workers;
    }
    return fitting;
  }

  /// Replays as few stretches as will do. The plan fits before and after.
  void keepWhatFits(const Budget& budget) {
    int fitting = replays_;
    if (fitting == 0 || fitsWithReplays(budget, 0)) return;
    for (int tooFew = 0; fitting - tooFew > 1;) {
      const int replays = (tooFew + fitting) / 2;
      (fitsWithReplays(budget, replays) ? fitting : tooFew) = replays;
    }
    fitsWithReplays(budget, fitting);
  }

  bool fitsWithReplays(const Budget& budget, int replays) {
    replays_ = replays;
    setWorkers(static_cast<int>(slots_[details_.workers]));
    return fits(budget);
  }

  /// Where each worker has a tape of its own. If it does not fit, the plan is left as it was.
  bool replayingOnceFits(const Budget& budget, int threads) {
    if (tapeQuota_ != kTooLarge || largestTape() <= kLeanQuota) return false;
    const i64 chunkQuota = slots_[details_.quota];
    evaluate(largestTape() / 2, chunkQuota, threads);
    if (fits(budget)) return true;
    evaluate(kTooLarge, chunkQuota, 1);
    return false;
  }

  TapeCosts costsOf(const TapeDetails& tape) const {
    return {slots_[tape.steps], slots_[tape.stepBytes], slots_[tape.snapshotBytes]};
  }

  i64 largestTape() const {
    i64 largest = 0;
    for (int loop = 0; loop < entry_.loop_count; ++loop) {
      const TapeCosts costs = costsOf(details_.tapes[loop]);
      const TapeSchedule ample =
          costs.isUnbounded() ? openEndedWithin(costs, kTooLarge) : TapeSchedule{costs.steps, 0};
      largest = maximum(largest, bytesOf(costs, ample));
    }
    return largest;
  }

  TapeSchedule scheduleOf(const TapeDetails& tape, i64 quota) const {
    const TapeCosts costs = costsOf(tape);
    if (tape.pinnedSegment > 0 && costs.isUnbounded())
      return {tape.pinnedSegment, openEndedWithin(costs, quota).snapshots};
    if (tape.pinnedSegment > 0) return everyKth(costs.steps, tape.pinnedSegment);
    if (tape.pinnedSnapshots > 0) return withSnapshots(costs.steps, 1, tape.pinnedSnapshots);
    return scheduleWithin(costs, quota);
  }

  [[gnu::noinline]] void evaluate(i64 tapeQuota, i64 chunkQuota, int workers) {
    for (Slot slot = entry_.dim_count; slot < details_.symbolCount; ++slot) slots_[slot] = 1;
    slots_[details_.quota] = chunkQuota;
    slots_[details_.unbounded] = kUnboundedSteps;
    if (details_.lean != kNoSlot) slots_[details_.lean] = isLean_ ? 1 : 0;
    tapeQuota_ = tapeQuota;
    // What a loop stores for each step follows the size of the chunk that it is in.
    if (entry_.loop_count > 0) setWorkers(1);
    for (int loop = 0; loop < entry_.loop_count; ++loop) {
      const TapeDetails& tape = details_.tapes[loop];
      if (tape.segment == kNoSlot) continue;
      const TapeSchedule schedule = scheduleOf(tape, tapeQuota);
      slots_[tape.segment] = schedule.segment;
      slots_[tape.snapshots] = schedule.snapshots;
    }
    setWorkers(workers);
  }

  void setWorkers(int workers) {
    slots_[details_.workers] = workers;
    slots_[details_.replays] = replays_;
    run(entry_.slot_count, details_.planSlotCount);
  }

  [[gnu::noinline]] void run(Slot first, Slot end) {
    runSizeProgram(details_.program, details_.symbolCount, first, end, slots_);
  }

  const kiln_entry& entry_;
  const EntryDetails& details_;
  i64* slots_;
  i64 leastBytes_ = kTooLarge;
  i64 tapeQuota_ = kTooLarge;
  int replays_ = 0;
  bool isLean_ = false;
};

}  // namespace
}  // namespace kn
