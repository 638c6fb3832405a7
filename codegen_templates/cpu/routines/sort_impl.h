#pragma once

#include "codegen_templates/cpu/routines/sort.h"
#include "codegen_templates/cpu/vector.h"

#define KN_INSTANTIATE_SORT(T) \
  KN_INSTANTIATE(argsort, T);  \
  KN_INSTANTIATE(argTopK, T)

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

struct Item {
  i64 key;
  i64 place;
};

struct Items {
  i64* keys;
  i64* places;
};

/// `itemAt(i)` gives a key and its place. It may read `items` at i.
template <class ItemAt>
KN_INLINE void insertInRuns(i64 n, Items items, const ItemAt& itemAt) {
  KN_ROLLED
  for (i64 i = 0; i < n; ++i) {
    const auto [key, place] = itemAt(i);
    i64 j = i;
    KN_ROLLED
    for (; j % kInsertionRun != 0 && items.keys[j - 1] > key; --j) {
      items.keys[j] = items.keys[j - 1];
      items.places[j] = items.places[j - 1];
    }
    items.keys[j] = key;
    items.places[j] = place;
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

/// A stable merge sort, which ends in `sorted`.
template <class ItemAt>
KN_INLINE void sortItems(Team team, i64 n, Items sorted, Items spare, const ItemAt& itemAt) {
  const Items sides[] = {sorted, spare};
  int passes = 0;
  while (kInsertionRun << passes < n) ++passes;
  insertInRuns(n, sides[passes % 2], itemAt);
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

/// Collects the elements that beat the k-th best so far, and sorts them whenever there is no more room. Most
/// elements beat nothing, and are passed over a vector at a time.
template <class T>
KN_INLINE void selectInRow(Team team, const T* x, i64 n, i64 k, i64* places, i64* scratch) {
  constexpr int N = kLanes<T>;
  const i64 room = topKCandidates(n, k);
  const Items best = {scratch, scratch + room}, spare = {scratch + 2 * room, scratch + 3 * room};
  i64 next = 0;
  for (; next < k; ++next) best.places[next] = next;
  for (i64 round = 0; round == 0 || (next < n && !isInterrupted(team, round, kRowsPerPoll)); ++round) {
    const T bar = x[best.places[k - 1]];
    i64 count = k;
    KN_ROLLED
    for (; next < n && count < room; ++next) {
      KN_ROLLED
      while (round > 0 && next % N == 0 && next + N < n && !any(!(load<N>(x + next) <= bar))) next += N;
      best.places[count] = next;
      count += round == 0 || keyOf(x[next]) > keyOf(bar);
    }
    sortItems(team, count, best, spare,
              [&](i64 i) { return Item{~keyOf(x[best.places[i]]), best.places[i]}; });
  }
  __builtin_memcpy(places, best.places, k * sizeof(i64));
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
    i64* const own = static_cast<i64*>(scratch) + worker * pitch;
    sorting::sortItems(team, n, {own, order + row * n}, {own + n, own + 2 * n},
                       [=](i64 i) { return sorting::Item{sorting::keyOf(x[row * n + i]), i}; });
  });
}

template <class T>
void argTopK(Team team, i64 rows, i64 n, i64 k, const T* x, i64* places, void* scratch) {
  if (k == 0) return;
  const i64 pitch = argTopKScratchBytes<i64>(1, n, k, 1) / sizeof(i64);
  team = teamFor(team, rows, n + 256 * k);
  parallelFor(team, rows, [=](i64 row, int worker) {
    if (isInterrupted(team, row, sorting::kRowsPerPoll)) return;
    sorting::selectInRow(team, x + row * n, n, k, places + row * k,
                         static_cast<i64*>(scratch) + worker * pitch);
  });
}

}  // namespace KN_TARGET
}  // namespace kn
