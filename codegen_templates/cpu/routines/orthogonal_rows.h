#pragma once

#include "codegen_templates/common/scaling.h"
#include "codegen_templates/cpu/routines/linalg_blocks.h"

// The working copies of a large matrix. Their rows start at cache lines and are padded with zeros, so work on
// part of a row widens to whole vectors and needs no masks.

namespace kn::linalg {

/// Deals out the scratch of one matrix.
struct Arena {
  u8* next;

  /// Full of zeros.
  template <class T>
  [[gnu::always_inline]] Matrix<T> matrix(i64 rows, i64 columns) {
    const i64 pitch = oddLines(columns, sizeof(T));
    T* const data = take<T>(rows * pitch);
    __builtin_memset(data, 0, rows * pitch * sizeof(T));
    return {data, pitch, 1};
  }

  /// Full of anything.
  template <class T>
  [[gnu::always_inline]] T* take(i64 count) {
    T* const data = reinterpret_cast<T*>(next);
    next += roundUp(count * sizeof(T), kCacheLine);
    return data;
  }
};

/// Visits a rectangle in an order that suits both a matrix and its transpose.
template <class Visit>
KN_INLINE void forEachInBands(i64 rows, i64 columns, Visit visit) {
  constexpr i64 kBand = 8;
  KN_ROLLED
  for (i64 band = 0; band < rows; band += kBand) {
    const i64 end = minimum(band + kBand, rows);
    KN_ROLLED
    for (i64 j = 0; j < columns; ++j) {
      KN_ROLLED
      for (i64 i = band; i < end; ++i) visit(i, j);
    }
  }
}

template <class T>
[[gnu::noinline]] static void copyScaled(i64 rows, i64 columns, Matrix<const T> from, T factor,
                                         Matrix<T> to) {
  forEachInBands(rows, columns, [=](i64 i, i64 j) { to(i, j) = from(i, j) * factor; });
}

template <class T>
[[gnu::noinline]] static void fill(T* x, i64 count, T value) {
  KN_ROLLED
  for (i64 i = 0; i < count; i += kLanes<T>) storeFirst(x + i, splat<kLanes<T>>(value), count - i);
}

/// The largest magnitude, or NaN if there is one.
template <class T>
[[gnu::noinline]] static T largestOf(const T* x, i64 count) {
  Vec<T, kLanes<T>> largest = 0;
  KN_ROLLED
  for (i64 i = 0; i < count; i += kLanes<T>)
    largest = maximum(largest, abs(loadFirst<kLanes<T>>(x + i, count - i)));
  return reduceMax(largest);
}

/// Positions in a padded row.
struct Span {
  i64 begin;
  i64 end;
};

/// Calls `visit(i)` for each vector that holds part of the span.
template <class T, class Visit>
KN_INLINE void forEachVector(Span span, Visit visit) {
  KN_ROLLED
  for (i64 i = span.begin & -kLanes<T>; i < span.end; i += kLanes<T>) visit(i);
}

/// The sum of `left(i) * right[i]` over those vectors. A long sum is more accurate in blocks.
template <class T, class Left>
KN_INLINE T dotOver(Span span, Left left, const T* right) {
  constexpr int N = kLanes<T>;
  constexpr i64 kBlock = 64 * N;
  f64 total = 0;
  KN_ROLLED
  for (i64 i = span.begin & -N; i < span.end;) {
    const i64 end = minimum(i + kBlock, span.end);
    Vec<T, N> even = 0, odd = 0;
    KN_ROLLED
    for (; i + N < end; i += 2 * N) {
      even = fma(left(i), load<N>(right + i), even);
      odd = fma(left(i + N), load<N>(right + i + N), odd);
    }
    if (i < end) {
      even = fma(left(i), load<N>(right + i), even);
      i += N;
    }
    total += reduceSum(even + odd);
  }
  return static_cast<T>(total);
}

template <class T>
KN_INLINE T dot(Span span, const T* x, const T* y) {
  return dotOver(span, [=](i64 i) { return load<kLanes<T>>(x + i); }, y);
}

/// y -= factor x
template <class T>
KN_INLINE void subtractMultiple(Span span, T factor, const T* x, T* y) {
  constexpr int N = kLanes<T>;
  forEachVector<T>(span,
                   [=](i64 i) { store(y + i, fma(splat<N>(-factor), load<N>(x + i), load<N>(y + i))); });
}

/// Calls `f(row)` for each row of a rectangle, on as many workers as that repays.
template <class T, class F>
KN_INLINE void shareRows(Team team, Span rows, Span columns, F f) {
  parallelRange(team, rows.end - rows.begin, 1, (columns.end - columns.begin) / kLanes<T> + 1,
                [&](i64 begin, i64 end) {
                  KN_ROLLED
                  for (i64 i = begin; i < end; ++i) f(rows.begin + i);
                });
}

}  // namespace kn::linalg
