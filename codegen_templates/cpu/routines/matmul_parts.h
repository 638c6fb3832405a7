#pragma once

#include "codegen_templates/cpu/routines/matmul.h"
#include "codegen_templates/cpu/vector.h"

// Parts of a product, and what all its methods share.

namespace kn::product {

/// A product of this many terms in all takes about a millisecond, and polls between its blocks.
constexpr i64 kPolledVolume = i64{1} << 24U;

/// Some terms of some columns.
template <class T, class A, class B>
KN_INLINE Product<T, A, B> partOf(const Product<T, A, B>& p, i64 column, i64 columns, i64 term, i64 terms) {
  const Write write = term > 0 && p.write == Write::Set ? Write::Add : p.write;
  return {p.m,
          columns,
          minimum(terms, p.k - term),
          p.a.from(0, term),
          p.b.from(term, column),
          p.c.from(0, column),
          write};
}

template <class T, class A, class B>
KN_INLINE Product<T, A, B> rowsOf(const Product<T, A, B>& p, i64 row, i64 rows) {
  return {minimum(rows, p.m - row), p.n, p.k, p.a.from(row, 0), p.b, p.c.from(row, 0), p.write};
}

template <class T, class A, class B>
KN_INLINE Product<T, B, A> transposed(const Product<T, A, B>& p) {
  return {p.n, p.m, p.k, p.b.transposed(), p.a.transposed(), p.c.transposed(), p.write};
}

/// The length of the fewest equal pieces that cover `extent`, if none may be longer than `most`.
KN_INLINE i64 evenPiece(i64 extent, i64 most) { return ceilDiv(extent, ceilDiv(extent, most)); }

/// Whether there is nothing to multiply, in which case this has written the result.
template <class T, class A, class B>
KN_INLINE bool finishedEmpty(const Product<T, A, B>& p) {
  if (p.m > 0 && p.n > 0 && p.k > 0) return false;
  if (p.write != Write::Set || p.n <= 0) return true;
  KN_ROLLED
  for (i64 row = 0; row < p.m; ++row) __builtin_memset(&p.c(row, 0), 0, p.n * sizeof(T));
  return true;
}

/// What `write` makes of an old value and a new sum.
template <class V>
KN_INLINE V combined(Write write, V old, V sum) {
  return write == Write::Set ? sum : write == Write::Add ? V(old + sum) : V(old - sum);
}

template <class V>
KN_INLINE V multiplyAdd(V a, V b, V sum) {
  if constexpr (kIsFloat<V>) {
    return fma(a, b, sum);
  } else {
    return a * b + sum;
  }
}

/// A vector of T from elements that may be narrower.
template <class T, int N = kLanes<T>, class W>
KN_INLINE Vec<T, N> loadAs(const W* p) {
  return cast<T>(load<N>(p));
}

template <class T, int N = kLanes<T>, class W>
KN_INLINE Vec<T, N> loadFirstAs(const W* p, i64 count) {
  return cast<T>(loadFirst<N>(p, count));
}

/// Whether a matrix is large enough to be fetched as if it lay in main memory.
KN_INLINE bool isFar(i64 rows, i64 columns) { return rows * columns >= kThresholds.farElements; }

/// Main memory is fastest for a few streams that lie well apart, each fetched so many bytes ahead. Taking
/// neighbouring rows together instead loses a quarter of its bandwidth.
constexpr i64 kStreamAhead = 1024;

/// The cycles that an element takes to come from main memory, as a measure of work.
template <class W>
KN_INLINE i64 fetchCycles(i64 elements) {
  return elements * static_cast<i64>(sizeof(W)) / 8;
}

}  // namespace kn::product
