#pragma once

#include "codegen_templates/common/ranking.h"
#include "codegen_templates/cuda/device/threads.h"

// Sorts for a block that works alone, inside a loop. A grid uses `merge_sort.h`.

namespace kn {
namespace sorting {

template <class T>
KN_INLINE bool precedes(T a, T b, Ranking ranking) {
  if (isNan(a) != isNan(b)) return isNan(b) == ranking.isNanLast;
  return ranking.ascends ? a < b : b < a;
}

/// Merges each two neighbouring runs of `length`, of which only the first `kept` count. An element finds its
/// own place by a search of the other run.
template <class T>
KN_INLINE void mergeRuns(Ranking ranking, const T* keys, i64 n, i64 length, i64 kept, const i64* from,
                         i64* to) {
  const auto comesFirst = [=](T a, T b) { return precedes(a, b, ranking); };
  const i64 counted = minimum(length, kept);
  for (i64 item = threadIndex(); item < ceilDiv(n, length) * counted; item += kBlockThreads) {
    const i64 own = item / counted * length, rank = item % counted;
    if (own + rank >= n) continue;
    const i64 other = minimum(own ^ length, n);
    const T key = keys[from[own + rank]];
    i64 low = other;
    for (i64 high = minimum(other + counted, n); low < high;) {
      const i64 middle = (low + high) / 2;
      const T rival = keys[from[middle]];
      if (other < own ? !comesFirst(key, rival) : comesFirst(rival, key)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    to[minimum(own, other) + rank + (low - other)] = from[own + rank];
  }
  barrier();
}

/// Leaves the first `kept` of a row's ranking in `order`. That and `spare` have room for all n.
template <class T>
KN_INLINE void sortRow(Ranking ranking, const T* x, i64 n, i64 kept, i64* order, i64* spare) {
  int passes = 0;
  while (i64{1} << passes < n) ++passes;
  // What the last pass writes must be the result.
  const auto input = [=](int pass) { return (passes - pass) % 2 == 0 ? order : spare; };
  for (i64 i = threadIndex(); i < n; i += kBlockThreads) input(0)[i] = ranking.reversesTies ? n - 1 - i : i;
  barrier();
  for (int pass = 0; pass < passes; ++pass)
    mergeRuns(ranking, x, n, i64{1} << pass, kept, input(pass), input(pass + 1));
}

}  // namespace sorting

/// The stable ascending order of each row of x[rows, n], with NaN last. The scratch is as large as `order`.
template <class T>
static void argsort(Team team, i64 rows, i64 n, const T* x, i64* order, void* scratch) {
  for (i64 row = team.block; row < rows; row += team.blocks)
    sorting::sortRow(sortedOrder(), x + row * n, n, n, order + row * n, static_cast<i64*>(scratch) + row * n);
}

/// The elements in that order. The scratch has two i64 for each.
template <class T>
static void sort(Team team, i64 rows, i64 n, const T* x, T* sorted, void* scratch) {
  for (i64 row = team.block; row < rows; row += team.blocks) {
    i64* const order = static_cast<i64*>(scratch) + 2 * row * n;
    sorting::sortRow(sortedOrder(), x + row * n, n, n, order, order + n);
    for (i64 i = threadIndex(); i < n; i += kBlockThreads) sorted[row * n + i] = x[row * n + order[i]];
  }
}

/// The places of the first k elements in a ranking. The scratch has two i64 for each element of x.
template <class T>
static void argTopK(Team team, i64 rows, i64 n, i64 k, Ranking ranking, const T* x, i64* places,
                    void* scratch) {
  for (i64 row = team.block; row < rows; row += team.blocks) {
    i64* const order = static_cast<i64*>(scratch) + 2 * row * n;
    sorting::sortRow(ranking, x + row * n, n, k, order, order + n);
    for (i64 i = threadIndex(); i < k; i += kBlockThreads) places[row * k + i] = order[i];
  }
}

}  // namespace kn
