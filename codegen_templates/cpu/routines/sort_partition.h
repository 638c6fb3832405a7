#pragma once

#include "codegen_templates/cpu/routines/sort_network.h"

// Parting integer keys at a pivot, a vector at a time where the instruction set can.

namespace kn::sorting {
namespace {

/// A bit for each lane in which a comparison holds.
template <class K, int N>
KN_INLINE u32 laneBits(Vec<K, N> mask) {
  const auto flags = __builtin_convertvector(mask, Vec<bool, N>);
  u32 bits = 0;
  __builtin_memcpy(&bits, &flags, sizeof flags);
  return bits & ((1U << N) - 1);
}

#if defined(__AVX2__)
/// For each set of the N lanes of a vector, the order of its 8 parts that puts those lanes first.
template <int N>
struct PartOrders {
  constexpr PartOrders() {
    for (int set = 0; set < 1 << N; ++set) {
      int next = 0;
      for (int isMember = 1; isMember >= 0; --isMember) {
        for (int part = 0; part < 8; ++part)
          if ((set >> (part * N / 8) & 1) == isMember) orders[set][next++] = part;
      }
    }
  }

  u8 orders[1 << N][8] = {};
};

/// Writes the lanes in `lowLanes` from `low` on, and the others just before `highEnd`. It may spoil the rest
/// of a vector's room at both places, which must be the same room or not overlap.
template <class K, int N>
KN_INLINE void storeApart(Vec<K, N> v, u32 lowLanes, K* low, K* highEnd) {
  if constexpr (N == 16) {
    const int highs = N - __builtin_popcount(lowLanes);
    store(low, Vec<K, N>(__builtin_ia32_compresssi512_mask(v, v, lowLanes)));
    storeFirst(highEnd - highs, Vec<K, N>(__builtin_ia32_compresssi512_mask(v, v, ~lowLanes)), highs);
  } else {
    static constexpr PartOrders<N> kTable;
    Vec<K, N> parted;
    if constexpr (sizeof v == 64) {
      parted = __builtin_ia32_permvardi512(v, convert<i64>(load<8>(kTable.orders[lowLanes])));
    } else {
      parted = __builtin_ia32_permvarsi256(v, convert<i32>(load<8>(kTable.orders[lowLanes])));
    }
    store(low, parted);
    store(highEnd - N, parted);
  }
}
#endif

/// Copies the keys up to `pivot` to the front of `to`, and the others to its back. Returns how many are in
/// front.
template <class K>
KN_INLINE i64 partition(const K* from, K* to, i64 count, K pivot) {
  const K* const end = from + count;
  K* low = to;
  const auto moveKey = [&] {
    const K key = *from;
    low[0] = low[end - from - 1] = key;
    low += key <= pivot;
    ++from;
  };
#if defined(__AVX2__)
  constexpr int N = kLanes<K>;
  KN_ROLLED
  while ((end - from) % N != 0) moveKey();
  KN_ROLLED
  for (; from < end; from += N) {
    const KeyVector<K> keys = load<N>(from);
    const u32 lowLanes = laneBits(keys <= pivot);
    storeApart(keys, lowLanes, low, low + (end - from));
    low += __builtin_popcount(lowLanes);
  }
#else
  KN_ROLLED
  while (from < end) moveKey();
#endif
  return low - to;
}

}  // namespace
}  // namespace kn::sorting
