#pragma once

#include "codegen_templates/common/ranking.h"
#include "codegen_templates/common/scratch_sizes.h"
#include "codegen_templates/cpu/routines/sort_keys.h"

// Ordering the places of a row. An element becomes an integer key, and an item is as many of the key's
// leading bits as fit above its place in an i64. So no two items are equal, and any sort of them is stable.

namespace kn::sorting {
namespace {

template <class T>
using KeyOf = decltype(+ElementOf<decltype(Vec<T, 2>() < Vec<T, 2>())>());

/// Integers that ascend in the order of a ranking. Both zeros have one key, and so have all NaNs.
template <class T, int N>
KN_INLINE Vec<KeyOf<T>, N> keysOf(Vec<T, N> x, Ranking ranking) {
  using K = KeyOf<T>;
  const K flip = ranking.ascends ? 0 : -1;
  if constexpr (kIsFloat<T>) {
    const auto bits = __builtin_bit_cast(Vec<K, N>, x), magnitude = bits & kLastKey<K>;
    const Vec<K, N> nan = ranking.isNanLast ? kLastKey<K> : kFirstKey<K>;
    return isNan(x) ? nan : (bits < 0 ? -magnitude : magnitude) ^ flip;
  } else {
    return convert<K>(x) ^ flip;
  }
}

/// Calls `f(i, count)` for each vector of N from `begin` to `end`. All but the last have a constant count.
template <int N, class F>
KN_INLINE void eachVector(i64 begin, i64 end, const F& f) {
  KN_ROLLED
  for (; begin + N <= end; begin += N) [[clang::always_inline]]
    f(begin, i64{N});
  if (begin < end) [[clang::always_inline]]
    f(begin, end - begin);
}

/// The same from 0 on, with the work shared.
template <int N, class F>
KN_INLINE void eachVector(Team team, i64 end, const F& f) {
  parallelRange(team, end, kCacheLine, 1, [&](i64 from, i64 to) { eachVector<N>(from, to, f); });
}

template <class T>
class RowOrder {
 public:
  RowOrder(Team team, const T* x, i64 n, Ranking ranking)
      : team_(team), x_(x), n_(n), ranking_(ranking), placeBits_(64 - __builtin_clzll(n)) {}

  /// Writes the `count` places from `first` on, and orders each `length` of them apart. Only the first
  /// `wanted` need be right. `spare` has as much room as `places`.
  [[gnu::noinline]] void orderRange(i64 first, i64 count, i64 length, i64 wanted, i64* places,
                                    i64* spare) const {
    const auto keysAt = [x = x_ + first, ranking = ranking_](i64 i, i64 lanes) {
      return convert<i64>(keysOf(loadFirst<N>(x + i, lanes), ranking));
    };
    const bool dropsBits = pack(count, spare, keysAt, [=](i64 i, i64) { return ramp<N>(first + i, 1); });
    orderItems(count, length, wanted, dropsBits, spare, places);
  }

  /// Puts the first `wanted` of some places in order.
  [[gnu::noinline]] void orderPlaces(i64 count, i64 wanted, i64* places, i64* spare) const {
    KN_ROLLED
    for (i64 i = 0; i < count; ++i) spare[i] = keyAt(places[i]);
    const auto reader = [](const i64* array) {
      return [=](i64 i, i64 lanes) { return loadFirst<N>(array + i, lanes); };
    };
    orderItems(count, count, wanted, pack(count, spare, reader(spare), reader(places)), spare, places);
  }

  /// Leaves the first k of the whole row in `places`. It collects the elements that beat the k-th best so
  /// far, and orders them whenever there are enough. Most blocks have none.
  void select(i64 k, i64* places, i64* spare) const {
    // The scan starts at the end that wins ties, so an element must be better to be a candidate.
    const auto startOf = [&](i64 seen, i64 count) {
      return ranking_.reversesTies ? n_ - seen - count : seen;
    };
    const i64 enough = topKCandidates(n_, k);
    orderRange(startOf(0, enough), enough, enough, k, places, spare);
    for (i64 seen = enough, round = 0; seen < n_ && !isInterrupted(team_, round, kRoundsPerPoll); ++round) {
      const KeyOf<T> bar = keyAt(places[k - 1]);
      i64 count = k;
      KN_ROLLED
      for (i64 length = 0; seen < n_ && count < enough; seen += length) {
        length = minimum(kTopKBlock, n_ - seen);
        const i64 start = startOf(seen, length);
        KN_ROLLED
        for (u64 bits = placesBefore(bar, start, length); bits != 0; bits &= bits - 1)
          places[count++] = start + __builtin_ctzll(bits);
      }
      if (count > k) orderPlaces(count, k, places, spare);
    }
  }

 private:
  static constexpr int N = kLanes<i64>;
  static constexpr i64 kRoundsPerPoll = 64;

  KeyOf<T> keyAt(i64 place) const { return keysOf(splat<4>(x_[place]), ranking_)[0]; }

  /// A bit for each element of a block whose key is below `bar`.
  [[gnu::always_inline]] u64 placesBefore(KeyOf<T> bar, i64 start, i64 length) const {
    constexpr int kCount = kLanes<KeyOf<T>>;
    u64 bits = 0;
    const auto test = [&](i64 i, i64 lanes) {
      bits |= u64{laneBits(keysOf(loadFirst<kCount>(x_ + start + i, lanes), ranking_) < bar)} << i;
    };
    if (length < kTopKBlock) {
      eachVector<kCount>(0, length, test);
      return bits & ((u64{1} << length) - 1);
    }
    KN_UNROLLED
    for (int i = 0; i < kTopKBlock; i += kCount) [[clang::always_inline]]
      test(i, kCount);
    return bits;
  }

  /// An item holds `(key - least) >> dropped`.
  struct Packing {
    i64 least;
    int dropped;
  };

  /// Short keys fit whole. Others are taken relative to their range, so that few bits are dropped.
  template <class KeysAt>
  Packing packingOf(i64 count, const KeysAt& keysAt) const {
    if (sizeof(KeyOf<T>) == 4 && placeBits_ < 32) return {kFirstKey<i32>, 0};
    Vec<i64, N> least = kLastKey<i64>, most = kFirstKey<i64>;
    eachVector<N>(0, count, [&](i64 i, i64 lanes) {
      const Vec<i64, N> keys = keysAt(i, lanes);
      least = minimum(least, keepFirst(keys, lanes, least));
      most = maximum(most, keepFirst(keys, lanes, most));
    });
    const u64 range = static_cast<u64>(reduceMax(most)) - static_cast<u64>(reduceMin(least));
    return {reduceMin(least), static_cast<int>(maximum(placeBits_ + 1 - __builtin_clzll(range | 1U), 0))};
  }

  /// Returns whether the items lack some bits of their keys.
  template <class KeysAt, class PlacesAt>
  bool pack(i64 count, i64* items, const KeysAt& keysAt, const PlacesAt& placesAt) const {
    const Packing packing = packingOf(count, keysAt);
    eachVector<N>(team_, count, [=, placeBits = placeBits_, flip = placeFlip()](i64 i, i64 lanes) {
      const Vec<u64, N> leading = convert<u64>(keysAt(i, lanes) - packing.least) >> packing.dropped;
      storeFirst(items + i, convert<i64>(leading << placeBits) | (placesAt(i, lanes) ^ flip), lanes);
    });
    return packing.dropped > 0;
  }

  [[gnu::noinline]] void orderItems(i64 count, i64 length, i64 wanted, bool dropsBits, i64* items,
                                    i64* places) const {
    if (!Quicksort<i64>::run(team_, items, places, count, length, wanted)) return;
    if (dropsBits) return unpackAndOrderTies(count, length, wanted, places, items);
    eachVector<N>(team_, wanted, [=, mask = placeMask(), flip = placeFlip()](i64 i, i64 lanes) {
      storeFirst(places + i, (loadFirst<N>(places + i, lanes) & mask) ^ flip, lanes);
    });
  }

  /// Items that agree in their leading bits may differ in those that were dropped.
  void unpackAndOrderTies(i64 count, i64 length, i64 wanted, i64* items, i64* spare) const {
    const i64 mask = placeMask(), flip = placeFlip();
    const auto areTied = [=](auto a, auto b) { return (a ^ b) <= mask; };
    // Those that tie with the last one wanted may be anywhere after it.
    i64 end = wanted;
    KN_ROLLED
    for (i64 i = wanted; i < count; ++i)
      if (areTied(items[i], items[wanted - 1])) items[end++] = items[i];

    KN_ROLLED
    for (i64 first = 0, next = 0; first < end; first = next) {
      if (first + N < end && !any(areTied(load<N>(items + first), load<N>(items + first + 1)))) {
        store(items + first, (load<N>(items + first) & mask) ^ flip);
        next = first + N;
        continue;
      }
      const i64 leader = items[first], rowEnd = minimum(roundUp(first + 1, length), end);
      KN_ROLLED
      for (; next < rowEnd && areTied(items[next], leader); ++next) items[next] = (items[next] & mask) ^ flip;
      if (next - first > 1) orderPlaces(next - first, minimum(next, wanted) - first, items + first, spare);
    }
  }

  i64 placeMask() const { return (i64{1} << placeBits_) - 1; }
  i64 placeFlip() const { return ranking_.reversesTies ? placeMask() : 0; }

  Team team_;
  const T* x_;
  i64 n_;
  Ranking ranking_;
  int placeBits_;
};

}  // namespace
}  // namespace kn::sorting
