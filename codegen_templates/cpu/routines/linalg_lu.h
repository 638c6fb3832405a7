#pragma once

#include "codegen_templates/cpu/routines/linalg_blocks.h"
#include "codegen_templates/cpu/routines/transposition.h"

// The LU factorization of one matrix, by partial pivoting.

namespace kn::linalg {

template <class T>
struct Elimination {
  i64 n;
  Matrix<T> a;
  i64* rows;
  T sign;
};

template <class T>
KN_INLINE void exchangeRows(Elimination<T>& e, i64 first, i64 second) {
  constexpr int N = kLanes<T>;
  T* const a = &e.a(first, 0);
  T* const b = &e.a(second, 0);
  KN_ROLLED
  for (i64 i = 0; i < e.n; i += N) {
    const Vec<T, N> old = loadFirst<N>(a + i, e.n - i);
    storeFirst(a + i, loadFirst<N>(b + i, e.n - i), e.n - i);
    storeFirst(b + i, old, e.n - i);
  }
  const i64 row = e.rows[first];
  e.rows[first] = e.rows[second];
  e.rows[second] = row;
  e.sign = -e.sign;
}

/// The first place from `first` on at which a column's magnitude is largest. A NaN wins only at `first`.
template <class T>
KN_INLINE i64 pivotOf(const T* column, i64 first, i64 length) {
  constexpr int N = kLanes<T>;
  using V = Vec<T, N>;
  using Places = decltype(V() < V());
  V largest = abs(column[first]);
  Places pivots = static_cast<ElementOf<Places>>(first);
  Places places = Lanes<N>::template kValues<ElementOf<Places>> + pivots / N * N;
  const Places start = pivots, end = static_cast<ElementOf<Places>>(length);
  KN_ROLLED
  for (i64 i = first / N * N; i < length; i += N, places += N) {
    const V magnitude = abs(load<N>(column + i));
    const Places isLarger = (magnitude > largest) & (places > start) & (places < end);
    pivots = isLarger ? places : pivots;
    largest = isLarger ? magnitude : largest;
  }
  const T most = reduceLanes(largest, [](auto a, auto b) { return a > b ? a : b; });
  return __builtin_reduce_min(largest < most ? places : pivots);
}

/// Replaces the elements of a column that come after `first` by `f(element, place)`, a vector at a time.
template <class T, class F>
KN_INLINE void updateAfter(T* column, i64 first, i64 length, F f) {
  constexpr int N = kLanes<T>;
  i64 i = first / N * N;
  const Vec<T, N> old = load<N>(column + i);
  store(column + i, keepFirst(old, first + 1 - i, f(old, i)));
  KN_ROLLED
  for (i += N; i < length; i += N) store(column + i, f(load<N>(column + i), i));
}

/// Factors a panel in a transposed copy, where vectors run along its columns. A zero pivot divides
/// nothing, so that the determinant is 0.
template <class T>
[[gnu::noinline]] static void eliminatePanel(Elimination<T>& e, i64 begin, i64 end, void* scratch) {
  constexpr int N = kLanes<T>;
  using V = Vec<T, N>;
  const i64 length = e.n - begin, width = end - begin;
  const Matrix<T> columns = {static_cast<T*>(scratch), oddLines(length, sizeof(T)), 1};
  transpose<T>(length, width, &e.a(begin, begin), e.n, columns.data, columns.rowStride, RowEnds::Padded);
  KN_ROLLED
  for (i64 j = 0; j < width; ++j) {
    T* const column = &columns(j, 0);
    const i64 pivot = pivotOf(column, j, length);
    if (pivot != j) exchangeRows(e, begin + j, begin + pivot);
    KN_ROLLED
    for (i64 other = 0; pivot != j && other < width; ++other) {
      const T old = columns(other, j);
      columns(other, j) = columns(other, pivot);
      columns(other, pivot) = old;
    }
    const T divisor = column[j] == 0 ? 1 : column[j];
    updateAfter(column, j, length, [=](V x, i64) { return x / divisor; });
    KN_ROLLED
    for (i64 later = j + 1; later < width; ++later) {
      updateAfter(&columns(later, 0), j, length, [column, top = V(columns(later, j))](V x, i64 i) {
        return fma(-load<N>(column + i), top, x);
      });
    }
  }
  transpose(width, length, columns, e.a.from(begin, begin));
}

/// Factors the columns from `begin` to `end`, to which all earlier ones have been applied.
template <class T>
static void eliminate(const Resources& with, Elimination<T>& e, i64 begin, i64 end) {
  if (end - begin <= kTriangleOrder) return eliminatePanel(e, begin, end, with.scratch);
  if (end - begin > 16 * kLeafOrder && isInterrupted(with.team)) return;
  const i64 middle = begin + firstHalf(end - begin);
  eliminate(with, e, begin, middle);
  const Matrix<T> upper = e.a.from(begin, middle);
  solveInPlace<T>(with, middle - begin, end - middle, e.a.from(begin, begin), true, Diagonal::Unit, upper);
  subtractProduct<T>(with, e.n - middle, end - middle, middle - begin, e.a.from(middle, begin), upper,
                     e.a.from(middle, middle));
  eliminate(with, e, middle, end);
}

}  // namespace kn::linalg
