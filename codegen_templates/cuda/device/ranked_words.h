#pragma once

#include "codegen_templates/cuda/device/merge_sort.h"
#include "codegen_templates/cuda/device/sort.h"

// The keys with which `merge_sort.h` does `sort`, `argsort` and `argTopK`.

namespace kn {

/// A word has an element's place in its low bits, and above them as much of its value as fits, rounded to
/// odd. So words are in the order of their elements, unless both have the same odd value: only then are the
/// elements read again.
template <class T>
struct RankedWords {
  Ranking ranking;
  const T* x;
  i64 n;
  i64 unit;  ///< The lowest bit of a word's value.

  RankedWords(Ranking ranking, const T* x, i64 n)
      : ranking(ranking), x(x), n(n), unit(i64{1} << roundsToReach(n, 1, 2)) {}

  /// An integer that never falls along the ranking, and is odd if other values may have the same.
  i64 keyOf(T element) const {
    constexpr i64 kBeyondInfinity = i64{0x7ff8} << 48U;
    if (isNan(element)) return ranking.isNanLast ? kBeyondInfinity : -kBeyondInfinity;
    const auto value = static_cast<f64>(element);
    const i64 magnitude = __builtin_bit_cast(i64, value) & __INT64_MAX__;
    const bool mayBeRounded = !kIsFloat<T> && (value >= 0x1p53 || value <= -0x1p53);
    return ((value > 0) == ranking.ascends ? magnitude : -magnitude) | i64{mayBeRounded};
  }

  /// It is its own inverse.
  i64 inOrderOfTies(i64 place) const { return ranking.reversesTies ? n - 1 - place : place; }
  i64 placeOf(i64 word) const { return inOrderOfTies(word & (unit - 1)); }

  i64 wordAt(i64 row, i64 i) const {
    const i64 key = keyOf(x[row * n + i]);
    return (key & -unit) | ((key & (unit - 1)) != 0 ? unit : 0) | inOrderOfTies(i);
  }

  bool precedes(i64 row, i64 a, i64 b) const {
    if ((a & unit) == 0 || ((a ^ b) & -unit) != 0) return a < b;
    const T left = x[row * n + placeOf(a)], right = x[row * n + placeOf(b)];
    return left == right ? a < b : sorting::precedes(left, right, ranking);
  }
};

template <class T>
struct RankedPlaces : RankedWords<T> {
  i64* places;
  i64 kept;

  void finish(i64 row, i64 rank, i64 word) const { places[row * kept + rank] = this->placeOf(word); }
};

template <class T>
struct RankedElements : RankedWords<T> {
  T* sorted;
  i64 kept;

  void finish(i64 row, i64 rank, i64 word) const {
    sorted[row * kept + rank] = this->x[row * this->n + this->placeOf(word)];
  }
};

template <class T>
KN_INLINE RankedPlaces<T> rankedPlaces(Ranking ranking, const T* x, i64 n, i64* places, i64 kept) {
  return {{ranking, x, n}, places, kept};
}

template <class T>
KN_INLINE RankedElements<T> rankedElements(Ranking ranking, const T* x, i64 n, T* sorted, i64 kept) {
  return {{ranking, x, n}, sorted, kept};
}

}  // namespace kn
