#pragma once

#include "codegen_templates/common/types.h"

// Ranges of positions, and ways to cut an extent into them.

namespace kn {

struct Interval {
  i64 begin;
  i64 end;
};

KN_INLINE i64 lengthOf(Interval interval) { return interval.end - interval.begin; }

/// The i within `limits` for which first + i * step lies in [0, size). It stays within `limits` even if
/// empty.
KN_INLINE Interval stepsInside(i64 first, i64 step, i64 size, Interval limits) {
  const auto stepsToReach = [=](i64 distance) {
    return step == 1 || distance <= 0 ? distance : ceilDiv(distance, step);
  };
  const i64 begin = minimum(maximum(stepsToReach(-first), limits.begin), limits.end);
  return {begin, maximum(minimum(stepsToReach(size - first), limits.end), begin)};
}

/// The size of equal parts of `extent` that are no larger than `limit`, or than 1.
KN_INLINE i64 evenPart(i64 extent, i64 limit) { return ceilDiv(extent, ceilDiv(extent, maximum(limit, 1))); }

KN_INLINE Interval blockOf(i64 index, i64 size, i64 extent) {
  return {index * size, minimum((index + 1) * size, extent)};
}

/// One of `count` nearly equal parts of `extent`.
KN_INLINE Interval shareOf(i64 index, i64 count, i64 extent) {
  return {extent * index / count, extent * (index + 1) / count};
}

/// Into how many shares, up to `most`, to cut each of some tasks that are fewer than the workers.
KN_INLINE i64 sharesFor(i64 workers, i64 tasks, i64 most) {
  return minimum(maximum(workers / tasks, 1), most);
}

}  // namespace kn
