#pragma once

#include "codegen_templates/cpu/routines/matmul_tiles.h"
#include "codegen_templates/cpu/routines/transposition.h"

// Copying a right operand into panels.

namespace kn::product {

/// The layout of a packed k x n matrix. One that is narrower than a panel has shorter rows.
template <class T>
KN_INLINE Panels<T> packedLayout(const T* packed, i64 k, i64 n) {
  const i64 width = minimum(roundUp(n, kLanes<T>), kPanelWidth<T>);
  return {packed, width, k * width};
}

template <class T, class B>
KN_INLINE void packRows(i64 k, i64 n, Matrix<const B> b, Panels<T> to) {
  constexpr int N = kLanes<T>;
  constexpr int kWidth = kPanelWidth<T>;
  KN_ROLLED
  for (i64 row = 0; row < k; ++row) {
    const B* const from = b.data + row * b.rowStride;
    T* panel = const_cast<T*>(to.data) + row * to.rowStride;
    i64 column = 0;
    KN_ROLLED
    for (; column + kWidth <= n; column += kWidth, panel += to.panelStride) {
      prefetch<ceilDiv(kPanelVectors * sizeof(B), sizeof(T))>(from + column + kPrefetchRows * b.rowStride);
      store(panel, loadAs<T, kWidth>(from + column));
    }
    KN_ROLLED
    for (; column < n; column += N, panel += N) {
      prefetch<1>(from + minimum(column + N, n) - 1 + kPrefetchRows * b.rowStride);
      store(panel, loadFirstAs<T>(from + column, n - column));
    }
  }
}

/// Gives contiguous rows to a b[k, n] that lacks them.
template <class T, class B = T>
KN_INLINE void copyColumns(i64 k, i64 n, Matrix<const B> b, T* to, i64 rowStride,
                           RowEnds ends = RowEnds::Untouched) {
  if (b.rowStride == 1) return transpose(n, k, b.data, b.columnStride, to, rowStride, ends);
  KN_ROLLED
  for (i64 row = 0; row < k; ++row) {
    KN_ROLLED
    for (i64 column = 0; column < n; ++column) to[row * rowStride + column] = cast<T>(b(row, column));
  }
}

template <class T, class B>
KN_INLINE void packColumns(i64 k, i64 n, Matrix<const B> b, Panels<T> to) {
  constexpr i64 kWidth = kPanelWidth<T>;
  KN_ROLLED
  for (i64 column = 0; column < n; column += kWidth) {
    T* const panel = const_cast<T*>(to.data) + column / kWidth * to.panelStride;
    copyColumns(k, minimum(n - column, kWidth), b.from(0, column), panel, to.rowStride, RowEnds::Padded);
  }
}

template <class T, class B = T>
[[gnu::noinline]] static Panels<T> pack(i64 k, i64 n, Matrix<const B> b, T* packed) {
  const Panels<T> panels = packedLayout(packed, k, n);
  if (b.columnStride == 1) {
    packRows(k, n, b, panels);
  } else {
    packColumns(k, n, b, panels);
  }
  return panels;
}

}  // namespace kn::product
