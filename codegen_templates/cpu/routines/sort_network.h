#pragma once

#include "codegen_templates/cpu/vector.h"

// Batcher's bitonic network, which sorts as many integer keys as the registers hold, with no branch.

namespace kn::sorting {

template <class K>
using KeyVector = Vec<K, kLanes<K>>;

template <class K>
constexpr K kLastKey = static_cast<K>(~u64{0} >> (65 - 8 * sizeof(K)));
template <class K>
constexpr K kFirstKey = ~kLastKey<K>;

/// The other half of the registers is for the steps in between.
constexpr int kNetworkRows = kVectorRegisters / 2;
template <class K>
constexpr i64 kNetworkKeys = kNetworkRows * kLanes<K>;

template <class V>
KN_INLINE void putInOrder(V& low, V& high) {
  const V least = __builtin_elementwise_min(low, high);
  high = __builtin_elementwise_max(low, high);
  low = least;
}

/// Lane i gets lane i ^ kFlip.
template <int kFlip, class K, int N>
KN_INLINE Vec<K, N> flipLanes(Vec<K, N> v) {
  return [=]<int... Lane>(LaneIndices<int, Lane...>) __attribute__((always_inline)) {
    return __builtin_shufflevector(v, v, (Lane ^ kFlip)...);
  }(Lanes<N>{});
}

/// `high` in the lanes whose number has `kBit` set, and `low` in the others.
template <int kBit, class K, int N>
KN_INLINE Vec<K, N> blendLanes(Vec<K, N> low, Vec<K, N> high) {
  return [=]<int... Lane>(LaneIndices<int, Lane...>) __attribute__((always_inline)) {
    return __builtin_shufflevector(low, high, ((Lane & kBit) != 0 ? Lane + N : Lane)...);
  }(Lanes<N>{});
}

/// Puts the keys of the ranks i and i ^ kFlip in order, for each i. `kTop` is the highest bit of `kFlip`.
/// Ranks run down the rows first, so that the commonest steps move nothing between lanes.
template <int kTop, int kFlip, int kRows, class V>
KN_INLINE void exchange(V (&rows)[kRows]) {
  constexpr int kRowFlip = kFlip % kRows, kLaneFlip = kFlip / kRows;
  KN_UNROLLED
  for (int row = 0; row < kRows; ++row) {
    const int partner = row ^ kRowFlip;
    if (partner < row) continue;
    if constexpr (kLaneFlip == 0) {
      putInOrder(rows[row], rows[partner]);
    } else {
      V low = rows[row], high = flipLanes<kLaneFlip>(rows[partner]);
      putInOrder(low, high);
      rows[partner] = flipLanes<kLaneFlip>(blendLanes<kTop / kRows>(high, low));
      rows[row] = blendLanes<kTop / kRows>(low, high);
    }
  }
}

/// Sorts each run of `2 * kGap` keys, given that it is bitonic.
template <int kGap, int kRows, class V>
KN_INLINE void mergeBitonic(V (&rows)[kRows]) {
  if constexpr (kGap > 0) {
    exchange<kGap, kGap>(rows);
    mergeBitonic<kGap / 2>(rows);
  }
}

template <int kRun, int kRows, class V>
KN_INLINE void sortRuns(V (&rows)[kRows]) {
  if constexpr (kRun > 1) {
    sortRuns<kRun / 2>(rows);
    exchange<kRun / 2, kRun - 1>(rows);
    mergeBitonic<kRun / 4>(rows);
  }
}

/// Makes ranks run along the rows first.
template <int kRows, class K, int N>
KN_INLINE void interleaveRows(Vec<K, N> (&rows)[kRows]) {
  KN_UNROLLED
  for (int round = 1; round < kRows; round *= 2) {
    Vec<K, N> mixed[kRows];
    KN_UNROLLED
    for (int i = 0; i < kRows / 2; ++i) {
      mixed[2 * i] = Lanes<N>::template interleave<N, 0>(rows[i], rows[i + kRows / 2]);
      mixed[2 * i + 1] = Lanes<N>::template interleave<N, N / 2>(rows[i], rows[i + kRows / 2]);
    }
    __builtin_memcpy(rows, mixed, sizeof mixed);
  }
}

template <int kRows, class K>
KN_INLINE void sortInRows(const K* from, K* to, i64 count) {
  constexpr int N = kLanes<K>;
  if constexpr (kRows < kNetworkRows) {
    if (count > kRows * N) return sortInRows<2 * kRows>(from, to, count);
  }
  KeyVector<K> rows[kRows];
  KN_UNROLLED
  for (int row = 0; row < kRows; ++row) {
    const i64 rest = row < kRows / 2 ? N : count - row * N;
    rows[row] = keepFirst(loadFirst<N>(from + row * N, rest), rest, kLastKey<K>);
  }
  sortRuns<kRows * N>(rows);
  interleaveRows(rows);
  KN_UNROLLED
  for (int row = 0; row < kRows; ++row)
    storeFirst(to + row * N, rows[row], row < kRows / 2 ? N : count - row * N);
}

/// Sorts up to `kNetworkKeys`, in as few vectors as hold them. `from` may be `to`.
template <class K>
[[gnu::noinline]] static void sortFew(const K* from, K* to, i64 count) {
  sortInRows<1>(from, to, count);
}

}  // namespace kn::sorting
