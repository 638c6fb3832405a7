#pragma once

#include "codegen_templates/common/matrix.h"
#include "codegen_templates/cpu/vector.h"

// Transposing a matrix in memory, a square of vectors at a time.

namespace kn {

/// What becomes of the lanes between the end of a transposed row and the end of its last vector.
enum class RowEnds : u8 { Untouched, Padded };

template <class T, class V>
KN_INLINE Like<V, T> widenedTo(V x) {
  if constexpr (__is_same(ElementOf<V>, T)) {
    return x;
  } else {
    return cast<T>(x);
  }
}

/// Bytes fill only part of a vector, or a square would not fit the registers.
template <class T>
constexpr int kSquareSide = minimum(kLanes<T>, 16);

/// For at most a vector's worth of rows and of columns. Padding repeats the last element.
template <class T, class From>
KN_INLINE void transposeSquare(i64 rows, i64 columns, const From* from, i64 fromStride, T* to, i64 toStride,
                               i64 storedLanes) {
  constexpr int N = kSquareSide<T>;
  Vec<T, N> square[N];
  KN_UNROLLED
  for (int i = 0; i < N; ++i) {
    __builtin_prefetch(from + N * fromStride);  // For the next rows, which the processor cannot foresee.
    square[i] = widenedTo<T>(loadFirst<N>(from, columns));
    from += i + 1 < rows ? fromStride : 0;
  }
  transposeSquares<N, N, T>(square);
  // A load must wait for a masked store to finish, so whole vectors do without.
  const bool storesWhole = storedLanes >= N;
  KN_UNROLLED
  for (int i = 0; i < N; ++i, to += toStride) {
    if (i < columns) storesWhole ? store(to, square[i]) : storeFirst(to, square[i], storedLanes);
  }
}

/// Inside a loop, it would take longer to set up than most loops here run.
template <class T, class From>
[[gnu::noinline]] static void transposeEdge(i64 rows, i64 columns, const From* from, i64 fromStride, T* to,
                                            i64 toStride, i64 storedLanes) {
  transposeSquare(rows, columns, from, fromStride, to, toStride, storedLanes);
}

/// Writes the transpose of from[rows, columns], which it may widen. The strides are those of the two
/// matrices' rows.
template <class T, class From>
[[gnu::noinline]] static void transpose(i64 rows, i64 columns, const From* from, i64 fromStride, T* to,
                                        i64 toStride, RowEnds ends = RowEnds::Untouched) {
  constexpr int N = kSquareSide<T>;
  // A last square that overlaps the one before it is faster than a partial one.
  const i64 lastRow = rows >= N && ends == RowEnds::Untouched ? rows - N : rows;
  KN_ROLLED
  for (i64 next = 0; next < rows; next += N) {
    const i64 row = minimum(next, lastRow);
    const From* const source = from + row * fromStride;
    if (row + N <= rows && columns >= N) {
      KN_ROLLED
      for (i64 first = 0; first < columns; first += N) {
        const i64 column = minimum(first, columns - N);
        transposeSquare(N, N, source + column, fromStride, to + column * toStride + row, toStride, N);
      }
      continue;
    }
    KN_ROLLED
    for (i64 column = 0; column < columns; column += N) {
      transposeEdge(rows - row, columns - column, source + column, fromStride, to + column * toStride + row,
                    toStride, ends == RowEnds::Padded ? N : rows - row);
    }
  }
}

/// Copies a[rows, columns] to where its transpose lies in `b`. Both have a column stride of 1.
template <class T>
KN_INLINE void transpose(i64 rows, i64 columns, Matrix<T> a, Matrix<T> b) {
  transpose<T>(rows, columns, a.data, a.rowStride, b.data, b.rowStride);
}

/// Copies what is below the diagonal of a[n, n] to above it, in the columns from `begin` to `end`.
template <class T>
[[gnu::noinline]] static void mirrorColumns(i64 n, Matrix<T> a, i64 begin, i64 end) {
  KN_ROLLED
  for (i64 first = begin; first < end; first += kLanes<T>) {
    const i64 last = minimum(first + kLanes<T>, end);
    KN_ROLLED
    for (i64 i = first; i < last; ++i) {
      KN_ROLLED
      for (i64 j = first; j < i; ++j) a(j, i) = a(i, j);
    }
    transpose(end - last, last - first, a.from(last, first), a.from(first, last));
  }
  transpose(n - end, end - begin, a.from(end, begin), a.from(begin, end));
}

}  // namespace kn
