#pragma once

#include "codegen_templates/cpu/routines/sort.h"
#include "codegen_templates/cpu/routines/sort_order.h"

#define KN_INSTANTIATE_SORT(T) \
  KN_INSTANTIATE(argsort, T);  \
  KN_INSTANTIATE(sort, T);     \
  KN_INSTANTIATE(argTopK, T)

namespace kn::sorting {

constexpr i64 kRowsPerPoll = 64;
/// Roughly, in cycles for each element.
constexpr i64 kSortWork = 8;

/// Calls `f(team, row, scratch)`. Workers take rows of their own, or else share each of a few long ones.
template <class F>
KN_INLINE void eachRow(Team team, i64 rows, i64 n, i64 work, void* scratch, i64 pitch, const F& f) {
  team = teamFor(team, rows, work);
  const bool sharesRows = rows < team.workers && n > kThresholds.maxUnsharedSort;
  parallelFor(sharesRows ? alone(team) : team, rows, [&](i64 row, int worker) {
    if (isInterrupted(team, row, kRowsPerPoll)) return;
    f(sharesRows ? team : alone(team), row, static_cast<u8*>(scratch) + worker * pitch);
  });
}

/// The work on one short row would wait for its own stores, so each step is taken for this many elements.
constexpr i64 kBlockElements = 512;
static_assert(kThresholds.maxBlockedRow <= kBlockElements);

/// Calls `f(first, count)` for blocks of short rows.
template <class F>
KN_INLINE void eachBlock(Team team, i64 rows, i64 n, const F& f) {
  const i64 most = kBlockElements / n;
  eachRow(team, ceilDiv(rows, most), 0, kSortWork * kBlockElements, nullptr, 0,
          [&](Team, i64 block, void*) { f(block * most, minimum(most, rows - block * most)); });
}

/// The inverse of `keysOf` in the sorted order, but for the signs of zeros and the bits of NaNs.
template <class T, class K, int N>
KN_INLINE Vec<T, N> elementsOf(Vec<K, N> keys) {
  if constexpr (kIsFloat<T>) {
    return __builtin_bit_cast(Vec<T, N>, keys < 0 ? -keys | kFirstKey<K> : keys);
  } else {
    return convert<T>(keys);
  }
}

/// Whether there is a negative zero or a NaN, which `elementsOf` cannot give back.
template <class T, int N>
KN_INLINE bool hasHiddenBits(Vec<T, N> x) {
  if constexpr (kIsFloat<T>) {
    return any(isNan(x) || __builtin_bit_cast(Vec<KeyOf<T>, N>, x) == kFirstKey<KeyOf<T>>);
  } else {
    return false;
  }
}

/// The first place of sorted keys that is not below `key`.
template <class K>
KN_INLINE i64 firstAtLeast(const K* keys, i64 n, K key) {
  i64 first = 0;
  KN_ROLLED
  for (; n > 1; n -= n / 2) first += keys[first + n / 2 - 1] < key ? n / 2 : 0;
  return first + (keys[first] < key);
}

/// Zeros, and NaNs, differ among themselves in bits that their keys lack. This copies them in their order.
template <class T>
KN_INLINE void restoreTies(const T* x, const KeyOf<T>* sortedKeys, i64 n, T* sorted) {
  using K = KeyOf<T>;
  constexpr int N = kLanes<K>;
  i64 zeros = firstAtLeast<K>(sortedKeys, n, 0), nans = firstAtLeast(sortedKeys, n, kLastKey<K>);
  eachVector<N>(0, n, [&](i64 i, i64 lanes) {
    const Vec<K, N> keys = keepFirst(keysOf(loadFirst<N>(x + i, lanes), sortedOrder()), lanes, 1);
    KN_ROLLED
    for (u32 bits = laneBits(keys == 0 || keys == kLastKey<K>); bits != 0; bits &= bits - 1) {
      const T element = x[i + __builtin_ctz(bits)];
      sorted[isNan(element) ? nans++ : zeros++] = element;
    }
  });
}

/// `keys` has room for twice the elements.
template <class T>
[[gnu::noinline]] static void sortRows(Team team, i64 rows, i64 n, const T* x, T* sorted, KeyOf<T>* keys) {
  using K = KeyOf<T>;
  constexpr int N = kLanes<K>;
  const i64 count = rows * n;
  K* const unsorted = keys + count;
  bool hidesBits = false;
  eachVector<N>(team, count, [=, found = &hidesBits](i64 i, i64 lanes) {
    const Vec<T, N> elements = loadFirst<N>(x + i, lanes);
    storeFirst(unsorted + i, keysOf(elements, sortedOrder()), lanes);
    if (hasHiddenBits(elements)) __atomic_store_n(found, true, __ATOMIC_RELAXED);
  });
  if (!Quicksort<K>::run(team, unsorted, keys, count, n, count)) return;
  eachVector<N>(team, count, [=](i64 i, i64 lanes) {
    storeFirst(sorted + i, elementsOf<T>(loadFirst<N>(keys + i, lanes)), lanes);
  });
  KN_ROLLED
  for (i64 first = 0; hidesBits && first < count; first += n)
    restoreTies(x + first, keys + first, n, sorted + first);
}

/// Writes the first k places of each short row.
template <class T>
KN_INLINE void orderShortRows(Team team, i64 rows, i64 n, i64 k, Ranking ranking, const T* x, i64* places) {
  eachBlock(team, rows, n, [=](i64 first, i64 blockRows) {
    constexpr int N = kLanes<i64>;
    const i64 count = blockRows * n;
    i64 order[kBlockElements], spare[kBlockElements];
    RowOrder<T>({}, x + first * n, count, ranking).orderRange(0, count, n, count, order, spare);
    KN_ROLLED
    for (i64 row = 0; row < blockRows; ++row) {
      eachVector<N>(0, k, [&](i64 i, i64 lanes) {
        storeFirst(places + (first + row) * k + i, loadFirst<N>(order + row * n + i, lanes) - row * n, lanes);
      });
    }
  });
}

}  // namespace kn::sorting

namespace kn {
inline namespace KN_TARGET {

template <class T>
void argsort(Team team, i64 rows, i64 n, const T* x, i64* order, void* scratch) {
  if (n == 0) return;
  if (n <= kThresholds.maxBlockedRow) return argTopK(team, rows, n, n, sortedOrder(), x, order, scratch);
  const i64 pitch = argsortScratchBytes<i64>(1, n, 1);
  sorting::eachRow(team, rows, n, 2 * sorting::kSortWork * n, scratch, pitch,
                   [=](Team own, i64 row, void* spare) {
                     sorting::RowOrder<T>(own, x + row * n, n, sortedOrder())
                         .orderRange(0, n, n, n, order + row * n, static_cast<i64*>(spare));
                   });
}

template <class T>
void sort(Team team, i64 rows, i64 n, const T* x, T* sorted, void* scratch) {
  if (n == 0) return;
  using Key = sorting::KeyOf<T>;
  if (n <= kThresholds.maxBlockedRow) {
    return sorting::eachBlock(team, rows, n, [=](i64 first, i64 count) {
      Key keys[2 * sorting::kBlockElements];
      sorting::sortRows({}, count, n, x + first * n, sorted + first * n, keys);
    });
  }
  const i64 pitch = sortScratchBytes<i64>(1, n, 1, sizeof(T));
  sorting::eachRow(team, rows, n, sorting::kSortWork * n, scratch, pitch, [=](Team own, i64 row, void* keys) {
    sorting::sortRows(own, 1, n, x + row * n, sorted + row * n, static_cast<Key*>(keys));
  });
}

template <class T>
void argTopK(Team team, i64 rows, i64 n, i64 k, Ranking ranking, const T* x, i64* places, void* scratch) {
  if (k == 0) return;
  if (n <= kThresholds.maxBlockedRow) return sorting::orderShortRows(team, rows, n, k, ranking, x, places);
  const i64 pitch = argTopKScratchBytes<i64>(1, n, k, 1), candidates = topKCandidates(n, k);
  const i64 work = n / 4 + 2 * sorting::kSortWork * candidates;
  sorting::eachRow(team, rows, candidates, work, scratch, pitch, [=](Team own, i64 row, void* arrays) {
    i64* const best = static_cast<i64*>(arrays);
    sorting::RowOrder<T>(own, x + row * n, n, ranking).select(k, best, best + pitch / 2 / sizeof(i64));
    __builtin_memcpy(places + row * k, best, k * sizeof(i64));
  });
}

}  // namespace KN_TARGET
}  // namespace kn
