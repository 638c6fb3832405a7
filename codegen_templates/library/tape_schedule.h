#pragma once

#include "codegen_templates/common/checkpoint_schedule.h"
#include "codegen_templates/library/size_program.h"

// How one loop is checkpointed, given the bytes that it may use.

namespace kn {

struct TapeCosts {
  i64 steps;
  i64 stepBytes;
  i64 snapshotBytes;

  bool isUnbounded() const { return steps == kUnboundedSteps; }
};

struct TapeSchedule {
  i64 segment;  ///< The steps that are stored at a time.
  i64 snapshots;
};

/// Replays each segment once. The last needs no snapshot, so one segment is no checkpointing at all.
KN_INLINE TapeSchedule everyKth(i64 steps, i64 segment) {
  return {maximum(minimum(segment, steps), 1), maximum(steps - 1, 0) / maximum(segment, 1)};
}

KN_INLINE TapeSchedule withSnapshots(i64 steps, i64 segment, i64 snapshots) {
  return {segment, minimum(maximum(snapshots, 1), everyKth(steps, segment).snapshots)};
}

KN_INLINE i64 bytesOf(const TapeCosts& tape, TapeSchedule schedule) {
  return addSizes(multiplySizes(schedule.segment, tape.stepBytes),
                  multiplySizes(schedule.snapshots, tape.snapshotBytes));
}

/// The segment for which one replay takes the least memory. Tiny snapshots count as larger than they are,
/// since short segments have costs of their own.
KN_INLINE i64 balancedSegment(const TapeCosts& tape) {
  const f64 ratio = static_cast<f64>(tape.snapshotBytes) / static_cast<f64>(maximum(tape.stepBytes, 1));
  const f64 segment = __builtin_sqrt(static_cast<f64>(tape.steps) * (ratio > 0.125 ? ratio : 0.125));
  return segment < static_cast<f64>(tape.steps) ? static_cast<i64>(segment) + 1 : tape.steps;
}

/// Shares the quota between segment and snapshots. A longer segment batches more products, so it wins
/// unless it costs clearly more steps.
static inline TapeSchedule binomialWithin(const TapeCosts& tape, i64 quota) {
  TapeSchedule best = withSnapshots(tape.steps, 1, 1);
  i64 fewestSteps = kTooLarge;
  for (i64 segment = 1; segment <= balancedSegment(tape) && segment < kTooLarge / 2; segment *= 2) {
    if (bytesOf(tape, {segment, 1}) > quota) break;
    const i64 spare = quota - segment * tape.stepBytes;
    const TapeSchedule schedule =
        withSnapshots(tape.steps, segment, tape.snapshotBytes > 0 ? spare / tape.snapshotBytes : kTooLarge);
    const i64 steps = forwardSteps(tape.steps, segment, schedule.snapshots);
    fewestSteps = minimum(fewestSteps, steps);
    if (steps - fewestSteps <= fewestSteps / 16) best = schedule;
  }
  return best;
}

/// For a loop that only data ends: half the bytes for a segment and half for snapshots. The call places those
/// once it knows the steps, so this serves any number of them. With plentiful memory, a million are replayed
/// once at most.
static inline TapeSchedule openEndedWithin(const TapeCosts& tape, i64 quota) {
  constexpr i64 kMostOfEach = 1024;
  constexpr i64 kAmpleBytes = i64{256} << 20U;
  constexpr i64 kAmpleOfEach = 16;     // However large they are.
  constexpr i64 kFewestSnapshots = 4;  // With fewer, a long loop would seem to hang.
  const auto countOf = [&](i64 bytes) {
    const i64 pair = multiplySizes(maximum(bytes, 1), 2);
    return minimum(minimum(quota / pair, maximum(kAmpleBytes / pair, kAmpleOfEach)), kMostOfEach);
  };
  return {maximum(countOf(tape.stepBytes), 1), maximum(countOf(tape.snapshotBytes), kFewestSnapshots)};
}

/// Stores every step if that fits, or else replays each once, or else as seldom as it can. Memory beyond one
/// replay buys nothing until the whole tape fits, so it is left unused.
static inline TapeSchedule scheduleWithin(const TapeCosts& tape, i64 quota) {
  if (tape.isUnbounded()) return openEndedWithin(tape, quota);
  const TapeSchedule whole = everyKth(tape.steps, tape.steps);
  if (bytesOf(tape, whole) <= maximum(quota, bytesOf(tape, {1, 1}))) return whole;
  const TapeSchedule oneReplay = everyKth(tape.steps, balancedSegment(tape));
  return bytesOf(tape, oneReplay) <= quota ? oneReplay : binomialWithin(tape, quota);
}

}  // namespace kn
