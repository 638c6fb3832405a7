#pragma once

#include "codegen_templates/cuda/device/threads.h"

// Inclusive running sums and products along the middle axis of x[outer, n, inner].

namespace kn {
namespace running {

/// Continues `total` over the steps in [begin, end) of one line, and writes it at each unless `y` is null.
template <class Total, class T, class Combine>
KN_INLINE Total along(Total total, const T* x, T* y, i64 step, i64 begin, i64 end, Combine combine) {
  for (i64 i = begin; i < end; ++i) {
    total = combine(total, static_cast<Total>(x[i * step]));
    if (y != nullptr) y[i * step] = static_cast<T>(total);
  }
  return total;
}

struct Lines {
  i64 outer, n, inner;
  bool reverse;

  i64 count() const { return outer * inner; }
  i64 step() const { return reverse ? -inner : inner; }
  i64 startOf(i64 line) const { return (line / inner * n + (reverse ? n - 1 : 0)) * inner + line % inner; }
};

template <class Total, class T, class Combine>
static void byThreads(Team team, Lines lines, const T* x, T* y, Total identity, Combine combine) {
  for (i64 line = team.thread(); line < lines.count(); line += team.threads())
    along(identity, x + lines.startOf(line), y + lines.startOf(line), lines.step(), 0, lines.n, combine);
}

/// A block cuts a line into pieces, and runs over each twice.
template <class Total, class T, class Combine>
static void byBlocks(Team team, Lines lines, const T* x, T* y, Total identity, Combine combine) {
  __shared__ Total pieces[kBlockThreads];
  const i64 begin = threadIndex() * ceilDiv(lines.n, kBlockThreads);
  const i64 end = minimum(begin + ceilDiv(lines.n, kBlockThreads), lines.n);
  for (i64 line = team.block; line < lines.count(); line += team.blocks) {
    const i64 start = lines.startOf(line);
    pieces[threadIndex()] = along<Total, T>(identity, x + start, nullptr, lines.step(), begin, end, combine);
    barrier();
    const Total before = along<Total, Total>(identity, pieces, nullptr, 1, 0, threadIndex(), combine);
    barrier();
    along(before, x + start, y + start, lines.step(), begin, end, combine);
  }
}

template <class Total, class T>
KN_INLINE void sum(Team team, Lines lines, const T* x, T* y, Total zero) {
  const auto combine = [](Total a, Total b) { return add(a, b); };
  const bool areShortOrMany = lines.n <= kBlockThreads || lines.inner >= kBlockThreads;
  areShortOrMany ? byThreads(team, lines, x, y, zero, combine) : byBlocks(team, lines, x, y, zero, combine);
}

}  // namespace running

/// Floats are summed in f64.
template <class T>
KN_INLINE void cumulativeSum(Team team, i64 outer, i64 n, i64 inner, bool reverse, const T* x, T* y) {
  if constexpr (kIsFloat<T>) {
    running::sum(team, {outer, n, inner, reverse}, x, y, -0.0);
  } else {
    running::sum(team, {outer, n, inner, reverse}, x, y, T{0});
  }
}

/// A line is never cut: the product of a piece may overflow where no running product does.
template <class T>
KN_INLINE void cumulativeProduct(Team team, i64 outer, i64 n, i64 inner, bool reverse, const T* x, T* y) {
  running::byThreads(team, {outer, n, inner, reverse}, x, y, T{1}, [](T a, T b) { return mul(a, b); });
}

}  // namespace kn
