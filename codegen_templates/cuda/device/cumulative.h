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

/// Many or short lines get a thread each. Otherwise a block cuts a line into pieces, and runs over each
/// twice.
template <class Total, class T, class Combine>
static void scan(Team team, i64 outer, i64 n, i64 inner, bool reverse, const T* x, T* y, Total identity,
                 Combine combine) {
  const i64 step = reverse ? -inner : inner;
  const auto startOf = [=](i64 line) {
    return (line / inner * n + (reverse ? n - 1 : 0)) * inner + line % inner;
  };
  if (n <= kBlockThreads || inner >= kBlockThreads) {
    for (i64 line = team.thread(); line < outer * inner; line += team.threads())
      along(identity, x + startOf(line), y + startOf(line), step, 0, n, combine);
    return;
  }
  __shared__ Total pieces[kBlockThreads];
  const i64 begin = threadIndex() * ceilDiv(n, kBlockThreads);
  const i64 end = minimum(begin + ceilDiv(n, kBlockThreads), n);
  for (i64 line = team.block; line < outer * inner; line += team.blocks) {
    pieces[threadIndex()] = along<Total, T>(identity, x + startOf(line), nullptr, step, begin, end, combine);
    barrier();
    const Total before = along<Total, Total>(identity, pieces, nullptr, 1, 0, threadIndex(), combine);
    barrier();
    along(before, x + startOf(line), y + startOf(line), step, begin, end, combine);
  }
}

}  // namespace running

/// Floats are summed in f64.
template <class T>
KN_INLINE void cumulativeSum(Team team, i64 outer, i64 n, i64 inner, bool reverse, const T* x, T* y) {
  const auto combine = [](auto a, auto b) { return add(a, b); };
  if constexpr (kIsFloat<T>) {
    running::scan(team, outer, n, inner, reverse, x, y, -0.0, combine);
  } else {
    running::scan(team, outer, n, inner, reverse, x, y, T{0}, combine);
  }
}

template <class T>
KN_INLINE void cumulativeProduct(Team team, i64 outer, i64 n, i64 inner, bool reverse, const T* x, T* y) {
  running::scan(team, outer, n, inner, reverse, x, y, T{1}, [](T a, T b) { return mul(a, b); });
}

}  // namespace kn
