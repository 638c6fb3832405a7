#pragma once

#include "codegen_templates/cuda/device/threads.h"

namespace kn {
namespace sorting {

template <class T>
KN_INLINE bool precedes(T a, T b) {
  return a < b || (isNan(b) && !isNan(a));
}

/// Merges each two neighbouring runs of `length`. An element finds its own place by a search of the other
/// run.
template <class T>
KN_INLINE void mergeRuns(const T* keys, i64 n, i64 length, const i64* from, i64* to) {
  for (i64 i = threadIndex(); i < n; i += kBlockThreads) {
    const i64 own = i & -length;
    const i64 other = minimum(own ^ length, n);
    const T key = keys[from[i]];
    i64 low = other;
    for (i64 high = minimum(other + length, n); low < high;) {
      const i64 middle = (low + high) / 2;
      const T rival = keys[from[middle]];
      if (other < own ? !precedes(key, rival) : precedes(rival, key)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    to[minimum(own, other) + (i - own) + (low - other)] = from[i];
  }
  barrier();
}

}  // namespace sorting

/// The stable ascending order of each row of x[rows, n], with NaN last. The scratch is as large as `order`.
template <class T>
static void argsort(Team team, i64 rows, i64 n, const T* x, i64* order, void* scratch) {
  int passes = 0;
  while (i64{1} << passes < n) ++passes;
  for (i64 row = team.block; row < rows; row += team.blocks) {
    // What the last pass writes must be the result.
    const auto input = [=](int pass) {
      return ((passes - pass) % 2 == 0 ? order : static_cast<i64*>(scratch)) + row * n;
    };
    for (i64 i = threadIndex(); i < n; i += kBlockThreads) input(0)[i] = i;
    barrier();
    for (int pass = 0; pass < passes; ++pass)
      sorting::mergeRuns(x + row * n, n, i64{1} << pass, input(pass), input(pass + 1));
  }
}

}  // namespace kn
