#pragma once

#include "codegen_templates/common/types.h"

// Binomial checkpointing (Griewank and Walther, "Algorithm 799: Revolve"), in plain C++: generated code, the
// memory planner and the interpreter share it.
//
// A loop is cut into segments, and there is room for one segment's tape and for `slots` snapshots, the first
// of which is the loop's start. To reverse a segment, the loop runs from the latest snapshot to that
// segment's end.

namespace kn {

/// The steps of a loop that only data ends, until it has ended.
constexpr i64 kUnboundedSteps = i64{1} << 62U;

namespace binomial {

constexpr i64 kSaturated = __INT64_MAX__;
/// No call runs so many segments, so such a count says that the end is not known yet.
constexpr i64 kOpenEnded = i64{1} << 40U;
/// A sweep without a known end takes a snapshot at each segment, until only so many places are left for the
/// rest.
constexpr i64 kReservedSlots = 32;

/// a * b + c, for arguments that are not negative.
KN_INLINE i64 multiplyAdd(i64 a, i64 b, i64 c) {
  constexpr i64 kSmall = i64{1} << 31U;
  const bool fits = (a | b | c) < kSmall || b == 0 || a <= (kSaturated - c) / b;
  return fits ? a * b + c : kSaturated;
}

/// The most segments that can be reversed if none is passed over more than `repeats` times: C(slots +
/// repeats, slots).
static inline i64 reach(i64 slots, i64 repeats) {
  const i64 larger = maximum(slots, repeats);
  i64 result = 1;
  for (i64 i = 1; i <= minimum(slots, repeats) && result != kSaturated; ++i) {
    const i64 factor = multiplyAdd(larger, 1, i);
    result = multiplyAdd(result / i, factor, multiplyAdd(result % i, factor, 0) / i);
  }
  return result;
}

/// The fewest repeats that reach `segments`, for at least two segments and one slot.
static inline i64 repeatsFor(i64 segments, i64 slots) {
  i64 tooFew = 0;
  i64 enough = 1;
  while (reach(slots, enough) < segments) {
    tooFew = enough;
    enough = multiplyAdd(enough, 2, 0);
  }
  while (enough - tooFew > 1) {
    const i64 middle = tooFew + (enough - tooFew) / 2;
    (reach(slots, middle) < segments ? tooFew : enough) = middle;
  }
  return enough;
}

}  // namespace binomial

/// How many segments to run from a snapshot before taking the next, when `segments` from there on are still
/// to be reversed and `slots` counts that snapshot and the free places. All of them, if it needs no next one.
[[maybe_unused]] static inline i64 snapshotDistance(i64 segments, i64 slots) {
  if (segments <= 2 || slots <= 1) return segments;
  if (segments > binomial::kOpenEnded) return slots > binomial::kReservedSlots ? 1 : segments;
  const i64 repeats = binomial::repeatsFor(segments, slots);
  return minimum(binomial::reach(slots, repeats - 1), segments - binomial::reach(slots - 1, repeats - 1));
}

/// The steps that the first sweep and all replays run together, or the largest i64 if that overflows. With
/// more than one segment there must be a slot.
[[maybe_unused]] static inline i64 forwardSteps(i64 steps, i64 segment, i64 slots) {
  if (steps <= segment) return steps;
  const i64 segments = (steps - 1) / segment + 1;
  const i64 useful = maximum(1, minimum(slots, segments - 1));
  const i64 repeats = binomial::repeatsFor(segments, useful);
  const i64 passes = binomial::multiplyAdd(repeats, segments, 0);
  if (passes == binomial::kSaturated) return passes;
  return binomial::multiplyAdd(passes - binomial::reach(useful + 1, repeats - 1), segment, steps);
}

}  // namespace kn
