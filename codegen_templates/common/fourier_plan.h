#pragma once

#include "codegen_templates/common/scratch_sizes.h"

// How a Fourier transform is taken apart, and how much memory that needs. The routines of both targets and
// the compiler all work it out from here. `Int` is as in scratch_sizes.h.

namespace kn::fourier {

/// The most lanes that a vector has on any target. Tables and buffers are padded to this.
constexpr i64 kWidestVector = 16;
constexpr i64 kRadixLimit = 128;

/// The radix of the next pass over a length above 1, or 0 if no factor is small enough.
KN_INLINE i64 radixOf(i64 n, const Thresholds& thresholds = kThresholds) {
  if (n % 8 == 0 && n != 16) return 8;
  if (n % 2 == 0) return n % 4 == 0 ? 4 : 2;
  for (i64 radix = 3; radix <= thresholds.maxRadix; radix += 2)
    if (n % radix == 0) return radix;
  return 0;
}

/// A length that has only small factors is its own. Any other becomes a convolution, by Bluestein's method,
/// whose length is from 2 n - 1 to 2.5 n.
KN_INLINE i64 smoothLength(i64 n, const Thresholds& thresholds = kThresholds) {
  i64 rest = n, radix = 1;
  while (rest > 1 && (radix = radixOf(rest, thresholds)) != 0) rest /= radix;
  if (rest <= 1 && radix * radix <= thresholds.maxRadixRatio * n) return n;
  const i64 multiples[] = {8, 9, 10, 12, 14, 15};
  for (i64 power = 1;; power *= 2) {
    for (const i64 multiple : multiples)
      if (multiple * power >= 2 * n - 1) return multiple * power;
  }
}

/// Splits a smooth length in two factors, neither of which is kRadixLimit times the other.
KN_INLINE i64 shorterSide(i64 n) {
  i64 primes[64];
  int count = 0;
  for (; n % 2 == 0; n /= 2) primes[count++] = 2;
  for (i64 odd = 3; n > 1; odd += 2)
    for (; n % odd == 0; n /= odd) primes[count++] = odd;
  i64 sides[] = {1, 1};
  while (count > 0) sides[sides[1] < sides[0] ? 1 : 0] *= primes[--count];
  return minimum(sides[0], sides[1]);
}

/// A size that is not known while compiling gets a plan of upper bounds.
template <class Int>
struct Plan {
  Int length;  ///< Of the complex transform. A real signal of even length is taken as half as many pairs.
  Int smooth;  ///< Of the transform that is run: see `smoothLength`.
  Int rows;    ///< A CPU takes one line as a matrix with so many rows, and at least as many columns.
  Int columns;

  // The lengths of the tables that only some plans have.
  Int chirp;
  Int filter;
  Int untangling;
  Int stripRoots;
};

KN_INLINE Plan<i64> planFor(i64 n, bool isReal, const Thresholds& thresholds = kThresholds) {
  const i64 length = isReal && n % 2 == 0 ? n / 2 : n;
  const i64 smooth = smoothLength(length, thresholds);
  const i64 rows = shorterSide(smooth);
  const bool convolves = smooth != length;
  return {length,
          smooth,
          rows,
          smooth / rows,
          convolves ? length : 0,
          convolves ? smooth : 0,
          length != n ? length + 1 : 0,
          smooth <= thresholds.maxStripLength ? smooth : 0};
}

template <class Int>
KN_INLINE Plan<Int> boundsFor(const Int& n, bool isReal, const Thresholds& thresholds = kThresholds) {
  const Int smooth = floorDiv(n * Int(5), Int(2));
  // A square root lies below its tangents, and one side is at most kRadixLimit times the other.
  const Int root = minimum(minimum(floorDiv(smooth, Int(16)) + Int(5), floorDiv(smooth, Int(256)) + Int(65)),
                           floorDiv(smooth, Int(4096)) + Int(1025));
  return {n,
          smooth,
          root,
          minimum(smooth, root * Int(12)),
          n,
          smooth,
          isReal ? floorDiv(n, Int(2)) + Int(1) : Int(0),
          scratch::atMost(smooth, thresholds.maxStripLength)};
}

// ---- On a CPU ----

/// The plan itself stands first in a table, in room for so many elements.
constexpr i64 kPlanElements = 16;

enum Section : u8 {
  kRowRoots,
  kColumnRoots,
  kLaneRoots,
  kGroupRoots,
  kStripRoots,
  kUntangling,
  kChirp,
  kFilter,
  kSections
};

/// The room for the real parts of a section. Its imaginary parts follow them.
template <class Int>
KN_INLINE Int planeOf(const Plan<Int>& plan, int section) {
  const Int counts[kSections] = {plan.rows,
                                 plan.columns,
                                 plan.rows * Int(kWidestVector),
                                 floorDiv(plan.smooth, Int(kWidestVector)) + plan.rows + Int(kWidestVector),
                                 plan.stripRoots,
                                 plan.untangling,
                                 plan.chirp,
                                 plan.filter};
  return scratch::padded(counts[section], kWidestVector);
}

template <class Int>
KN_INLINE Int tableElements(const Plan<Int>& plan) {
  Int total(kPlanElements);
  for (int section = 0; section < kSections; ++section) total = total + planeOf(plan, section) * Int(2);
  return total;
}

/// One part of a line, with margins that whole vectors may reach into.
template <class Int>
KN_INLINE Int linePlane(const Int& smooth, const Int& columns) {
  return scratch::padded(smooth, kWidestVector) + (columns + Int(3)) * Int(kWidestVector);
}

/// A worker has two strips, and two lines unless those are long; then the workers share two.
template <class Int>
struct Workspace {
  Int stripBytes;
  Int workerBytes;
  Int workers;
  Int totalBytes;
};

template <class Int>
KN_INLINE Workspace<Int> workspaceFor(const Plan<Int>& plan, const Int& lines, const Int& workers,
                                      i64 elementBytes, const Thresholds& thresholds = kThresholds) {
  const i64 unshared = thresholds.maxUnsharedLength;
  const Int hasStrips = scratch::reaches(lines, thresholds.minStripLines);
  const Int isLong = scratch::reaches(plan.smooth, unshared + 1);
  const Int strip = (maximum(plan.columns, hasStrips * plan.stripRoots) + Int(1)) * Int(2 * kCacheLine);
  const Int worker = strip * Int(2) +
                     linePlane(scratch::atMost(plan.smooth, unshared), plan.columns) * Int(4 * elementBytes);
  const Int busy = minimum(workers, maximum(lines, isLong * workers));
  return {strip, worker, busy,
          busy * worker + isLong * linePlane(plan.smooth, plan.columns) * Int(4 * elementBytes)};
}

// ---- On a GPU, where a real signal is a complex one ----

/// At most so many blocks work, each on a line or on as many as make so many points.
constexpr i64 kMostBlocks = 256;
constexpr i64 kBlockPoints = 1024;

/// The roots, the chirp and the filter.
template <class Int>
KN_INLINE Int gpuTableElements(const Plan<Int>& plan) {
  return (plan.smooth + plan.chirp + plan.filter) * Int(2);
}

template <class Int>
KN_INLINE Int gpuScratchBytes(const Plan<Int>& plan, const Int& lines, i64 elementBytes) {
  return minimum(lines * plan.smooth, maximum(plan.smooth, Int(kBlockPoints)) * Int(kMostBlocks)) *
         Int(4 * elementBytes);
}

}  // namespace kn::fourier
