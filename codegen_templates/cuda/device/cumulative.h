#pragma once

#include "codegen_templates/cuda/device/threads.h"
#include "codegen_templates/cuda/rounds.h"

// Inclusive running sums and products along the middle axis of x[outer, n, inner].

namespace kn {
namespace running {

struct Lines {
  i64 outer, n, inner;
  bool reverse;

  i64 count() const { return outer * inner; }
  i64 step() const { return reverse ? -inner : inner; }
  i64 startOf(i64 line) const { return (line / inner * n + (reverse ? n - 1 : 0)) * inner + line % inner; }
};

template <class Total, class T, class Combine>
static void byThreads(Team team, Lines lines, const T* x, T* y, Total identity, Combine combine) {
  for (i64 line = team.thread(); line < lines.count(); line += team.threads()) {
    Total total = identity;
    for (i64 i = 0, place = lines.startOf(line); i < lines.n; ++i, place += lines.step()) {
      total = combine(total, static_cast<Total>(x[place]));
      y[place] = static_cast<T>(total);
    }
  }
}

/// Floats are summed in f64, from -0.
template <class T>
KN_INLINE auto zeroFor() {
  if constexpr (kIsFloat<T>) {
    return -0.0;
  } else {
    return T{0};
  }
}

/// A thread's share of what its block has taken: one part of up to 32 lines that lie side by side, its
/// columns. The threads go across the columns first, and then along them.
struct Share {
  int columns;  ///< A power of two.
  i64 line;
  bool exists;  ///< Whether that line does.
  i64 part, begin, end;

  int column() const { return laneIndex() & (columns - 1); }
  int depth() const { return static_cast<int>(threadIndex()) / columns; }
  int depths() const { return kBlockThreads / columns; }
};

template <class Visit>
KN_INLINE void forEachShare(Team team, Lines lines, i64 parts, Visit visit) {
  const int columns = 1 << roundsToReach(minimum(lines.inner, i64{kWarpThreads}), 1, 2);
  const i64 strips = ceilDiv(lines.inner, columns), length = ceilDiv(lines.n, parts);
  for (i64 item = team.block; item < lines.outer * strips * parts; item += team.blocks) {
    const i64 part = item % parts, column = item / parts % strips * columns + (laneIndex() & (columns - 1));
    visit(Share{columns, item / parts / strips * lines.inner + column, column < lines.inner, part,
                part * length, minimum((part + 1) * length, lines.n)});
  }
}

/// The running sum down a column, as far as this thread, within its warp.
template <class Total>
KN_INLINE Total scanWarp(const Share& share, Total value) {
  for (int distance = share.columns; distance < kWarpThreads; distance *= 2) {
    const Total above = fromLane(value, maximum(laneIndex() - distance, 0));
    if (laneIndex() >= distance) value = add(above, value);
  }
  return value;
}

template <class Total>
KN_INLINE Total lastInWarp(const Share& share, Total value) {
  return fromLane(value, kWarpThreads - share.columns + share.column());
}

/// Adds each warp's sum of the column to `total` in turn, and gives what that was before this warp's.
template <class Total>
KN_INLINE Total addWarps(const Share& share, Total ofWarp, Total& total) {
  __shared__ Total sums[kBlockThreads];
  sums[threadIndex()] = ofWarp;
  barrier();
  Total before = total;
  for (int warp = 0; warp < kBlockWarps; ++warp) {
    if (warp == warpIndex()) before = total;
    total = add(total, sums[warp * kWarpThreads + share.column()]);
  }
  barrier();
  return before;
}

/// Of the terms in [begin, end) of each column.
template <class Total, class T>
KN_INLINE Total sumOf(const Share& share, const T* terms, i64 step, i64 begin, i64 end, Total zero) {
  Total own = zero, total = zero;
  for (i64 i = begin + share.depth(); share.exists && i < end; i += share.depths())
    own = add(own, static_cast<Total>(terms[i * step]));
  addWarps(share, lastInWarp(share, scanWarp(share, own)), total);
  return total;
}

/// Continues `total` down the share. In each round a warp takes a few successive strips of 32 elements.
template <class Total, class T>
KN_INLINE void scan(const Share& share, const T* x, T* y, i64 step, Total total) {
  constexpr int kStrips = 4;
  const int height = kWarpThreads / share.columns;
  const int own = warpIndex() * kStrips * height + laneIndex() / share.columns;
  for (i64 first = share.begin; first < share.end; first += kStrips * share.depths()) {
    const auto rowOf = [&](int strip) { return first + own + strip * height; };
    const auto has = [&](int strip) { return share.exists && rowOf(strip) < share.end; };
    Total sums[kStrips], ofWarp = zeroFor<T>();
    KN_UNROLLED
    for (int strip = 0; strip < kStrips; ++strip)
      sums[strip] = has(strip) ? static_cast<Total>(x[rowOf(strip) * step]) : zeroFor<T>();
    KN_UNROLLED
    for (Total& sum : sums) {
      sum = add(ofWarp, scanWarp(share, sum));
      ofWarp = lastInWarp(share, sum);
    }
    const Total before = addWarps(share, ofWarp, total);
    KN_UNROLLED
    for (int strip = 0; strip < kStrips; ++strip) {
      if (has(strip)) y[rowOf(strip) * step] = static_cast<T>(add(before, sums[strip]));
    }
  }
}

template <class T, class Total>
static void byBlocks(Team team, Lines lines, const T* x, T* y, i64 parts, const Total* totals) {
  forEachShare(team, lines, parts, [&](const Share& share) {
    const i64 start = share.exists ? lines.startOf(share.line) : 0;
    const Total zero = zeroFor<T>();
    const Total before =
        parts == 1 ? zero : sumOf(share, totals + share.line * parts, 1, 0, share.part, zero);
    scan(share, x + start, y + start, lines.step(), before);
  });
}

}  // namespace running

/// Fills `totals[lines, parts]`, for `cumulativeSum` in a later launch.
template <class T, class Total>
KN_INLINE void sumParts(Team team, i64 outer, i64 n, i64 inner, bool reverse, const T* x, i64 parts,
                        Total* totals) {
  const running::Lines lines = {outer, n, inner, reverse};
  running::forEachShare(team, lines, parts, [&](const running::Share& share) {
    const T* line = x + (share.exists ? lines.startOf(share.line) : 0);
    const Total total = sumOf(share, line, lines.step(), share.begin, share.end, running::zeroFor<T>());
    if (share.exists && share.depth() == 0) totals[share.line * parts + share.part] = total;
  });
}

template <class T, class Total = decltype(running::zeroFor<T>())>
KN_INLINE void cumulativeSum(Team team, i64 outer, i64 n, i64 inner, bool reverse, const T* x, T* y,
                             i64 parts = 1, const Total* totals = nullptr) {
  const running::Lines lines = {outer, n, inner, reverse};
  if (parts == 1 && (n <= kBlockThreads || inner >= team.threads())) {
    running::byThreads(team, lines, x, y, running::zeroFor<T>(), [](Total a, Total b) { return add(a, b); });
  } else {
    running::byBlocks(team, lines, x, y, parts, totals);
  }
}

/// A line is never cut: the product of a piece may overflow where no running product does.
template <class T>
KN_INLINE void cumulativeProduct(Team team, i64 outer, i64 n, i64 inner, bool reverse, const T* x, T* y) {
  running::byThreads(team, {outer, n, inner, reverse}, x, y, T{1}, [](T a, T b) { return mul(a, b); });
}

}  // namespace kn
