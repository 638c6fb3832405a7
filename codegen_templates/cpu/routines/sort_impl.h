#pragma once

#include "codegen_templates/common/elementwise.h"
#include "codegen_templates/cpu/routines/sort.h"

#define KN_INSTANTIATE_SORT(T) KN_INSTANTIATE(argsort, T)

namespace kn::sorting {

constexpr i64 kInsertionRun = 8;
constexpr i64 kRowsPerPoll = 64;
/// A longer row polls between its passes.
constexpr i64 kPolledRow = 4096;

/// An integer that orders as the value does, with both zeros equal and every NaN last.
template <class T>
KN_INLINE i64 keyOf(T value) {
  if constexpr (kIsFloat<T>) {
    const i64 magnitude = __builtin_bit_cast(i64, static_cast<f64>(abs(value)));
    return isNan(value) ? __INT64_MAX__ : value < 0 ? -magnitude : magnitude;
  } else {
    return value;
  }
}

struct Items {
  i64* keys;
  i64* places;
};

template <class T>
KN_INLINE void insertInRuns(const T* x, i64 n, Items items) {
  KN_ROLLED
  for (i64 i = 0; i < n; ++i) {
    const i64 key = keyOf(x[i]);
    i64 j = i;
    KN_ROLLED
    for (; j % kInsertionRun != 0 && items.keys[j - 1] > key; --j) {
      items.keys[j] = items.keys[j - 1];
      items.places[j] = items.places[j - 1];
    }
    items.keys[j] = key;
    items.places[j] = i;
  }
}

/// Which side comes next is a coin toss, so it is computed rather than branched on.
KN_INLINE void merge(Items from, Items to, i64 begin, i64 middle, i64 end) {
  i64 left = begin;
  i64 right = middle;
  i64 next = begin;
  const auto take = [&](i64 source) {
    to.keys[next] = from.keys[source];
    to.places[next] = from.places[source];
  };
  KN_ROLLED
  for (; left < middle && right < end; ++next) {
    const i64 takesRight = from.keys[right] < from.keys[left];
    take(left ^ ((left ^ right) & -takesRight));
    right += takesRight;
    left += 1 - takesRight;
  }
  KN_ROLLED
  for (i64 rest = left < middle ? left : right; next < end; ++next) take(rest++);
}

template <class T>
KN_INLINE void sortRow(Team team, const T* x, i64 n, i64* order, i64* scratch) {
  const Items sides[] = {{scratch, order}, {scratch + n, scratch + 2 * n}};
  int passes = 0;
  while (kInsertionRun << passes < n) ++passes;
  insertInRuns(x, n, sides[passes % 2]);
  KN_ROLLED
  for (i64 run = kInsertionRun; passes > 0; run *= 2, --passes) {
    if (n > kPolledRow && isInterrupted(team)) return;
    KN_ROLLED
    for (i64 begin = 0; begin < n; begin += 2 * run) {
      merge(sides[passes % 2], sides[1 - passes % 2], begin, minimum(begin + run, n),
            minimum(begin + 2 * run, n));
    }
  }
}

}  // namespace kn::sorting

namespace kn {
inline namespace KN_TARGET {

template <class T>
void argsort(Team team, i64 rows, i64 n, const T* x, i64* order, void* scratch) {
  if (n == 0) return;
  const i64 pitch = argsortScratchBytes<i64>(1, n, 1) / sizeof(i64);
  parallelFor(teamFor(team, rows, 64 * n), rows, [=](i64 row, int worker) {
    if (isInterrupted(team, row, sorting::kRowsPerPoll)) return;
    sorting::sortRow(team, x + row * n, n, order + row * n, static_cast<i64*>(scratch) + worker * pitch);
  });
}

}  // namespace KN_TARGET
}  // namespace kn
