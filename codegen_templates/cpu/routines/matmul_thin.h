#pragma once

#include "codegen_templates/cpu/routines/matmul_dots.h"
#include "codegen_templates/cpu/routines/matmul_rows.h"

// Products with a few rows or columns. Tiles would waste most of their lanes on those, or spend longer on
// packing than so few repay.

namespace kn::product {

template <class T, class A, class B>
KN_INLINE bool suitsDots(const Product<T, A, B>& p, i64 maxColumns) {
  return p.a.columnStride == 1 && (p.n == 1 || (p.n <= maxColumns && p.k >= p.n * kLanes<T>));
}

/// Whether the product should read `b` just once, in the order in which it is stored.
template <class T, class A, class B>
KN_INLINE bool suitsStreams(const Product<T, A, B>& p) {
  return p.m <= kThresholds.maxStreamedRows && (!__is_same(B, T) || isFar(p.k, p.n));
}

template <class T, class A, class B>
KN_INLINE bool finishedByRows(Team team, const Product<T, A, B>& p, void* scratch, i64 scratchBytes) {
  if constexpr (__is_same(A, T)) {
    // Tiles can read a wide `b` in place too, and overtake this sooner.
    if (p.b.columnStride != 1 || p.c.columnStride != 1 || p.write != Write::Set || p.n < 2 * kLanes<T> ||
        !suitsStreams(p) || (__is_same(B, T) && p.m > kThresholds.maxStreamedRows / 2))
      return false;
    multiplyByRows(team, p, scratch, scratchBytes);
  }
  return __is_same(A, T);
}

/// Whether the product is a thin one, in which case this has written the result.
template <class T, class A, class B>
KN_INLINE bool finishedThin(Team team, const Product<T, A, B>& p, void* scratch, i64 scratchBytes) {
  const Product<T, B, A> flipped = transposed(p);
  const bool streamsLeft = !__is_same(A, T) && suitsStreams(flipped);
  if (suitsDots(p, streamsLeft ? p.n : minimum(kLanes<T> / 4, kMaxDotColumns))) {
    multiplyByDots(team, p);
    return true;
  }
  const bool streamsRight = p.a.columnStride == 1 && suitsStreams(p);
  if (p.b.columnStride != 1 && suitsDots(flipped, streamsRight ? p.m : kMaxDotColumns)) {
    multiplyByDots(team, flipped);
    return true;
  }
  return finishedByRows(team, p, scratch, scratchBytes) ||
         finishedByRows(team, flipped, scratch, scratchBytes);
}

}  // namespace kn::product
