#pragma once

#include "codegen_templates/cpu/routines/matmul_tiles.h"

// Copying a right operand into panels.

namespace kn::product {

/// The layout of a packed k x n matrix. One that is narrower than a panel has shorter rows.
template <class T>
KN_INLINE Panels<T> packedLayout(const T* packed, i64 k, i64 n) {
  const i64 width = minimum(roundUp(n, kLanes<T>), kPanelWidth<T>);
  return {packed, width, k * width};
}

/// Turns a few elements from each of N columns into as many rows. Shuffles are cheapest within 16 bytes, so
/// the loads put the columns' groups side by side.
template <int N, class T>
KN_INLINE void transposeBlock(const T* from, i64 columnStride, T* to, i64 rowStride) {
  constexpr int kGroup = 16 / sizeof(T);
  Vec<T, N> rows[kGroup];
  KN_UNROLLED
  for (int i = 0; i < kGroup; ++i) {
    rows[i] =
        pick<N>(load<kGroup>(from + i * columnStride), load<kGroup>(from + (i + N - kGroup) * columnStride));
  }
  transposeSquares<kGroup, N, T>(rows);
  KN_UNROLLED
  for (int i = 0; i < kGroup; ++i) store(to + i * rowStride, rows[i]);
}

template <class T>
KN_INLINE void packRows(i64 k, i64 n, Matrix<const T> b, Panels<T> to) {
  constexpr int N = kLanes<T>;
  constexpr int kWidth = kPanelWidth<T>;
  KN_ROLLED
  for (i64 row = 0; row < k; ++row) {
    const T* const from = b.data + row * b.rowStride;
    T* panel = const_cast<T*>(to.data) + row * to.rowStride;
    i64 column = 0;
    KN_ROLLED
    for (; column + kWidth <= n; column += kWidth, panel += to.panelStride) {
      prefetch<kPanelVectors>(from + column + kPrefetchRows * b.rowStride);
      store(panel, load<kWidth>(from + column));
    }
    KN_ROLLED
    for (; column < n; column += N, panel += N) store(panel, loadFirst<N>(from + column, n - column));
  }
}

template <class T>
KN_INLINE void packColumns(i64 k, i64 n, Matrix<const T> b, Panels<T> to) {
  constexpr int N = minimum(kVectorBytes, 32) / sizeof(T);
  constexpr int kGroup = 16 / sizeof(T);
  KN_ROLLED
  for (i64 column = 0; column < roundUp(n, kLanes<T>); column += N) {
    T* const first = const_cast<T*>(vectorAt(to, column / kLanes<T>)) + column % kLanes<T>;
    const i64 count = minimum(n - column, N);
    i64 done = 0;
    if (b.rowStride == 1 && count == N) {
      KN_ROLLED
      for (; done + kGroup <= k; done += kGroup) {
        transposeBlock<N>(b.data + column * b.columnStride + done, b.columnStride,
                          first + done * to.rowStride, to.rowStride);
      }
    }
    KN_ROLLED
    for (i64 row = done; row < k; ++row) {
      T* const vector = first + row * to.rowStride;
      store(vector, Vec<T, N>{});
      KN_ROLLED
      for (i64 lane = 0; lane < count; ++lane) vector[lane] = b(row, column + lane);
    }
  }
}

template <class T>
[[gnu::noinline]] static Panels<T> pack(i64 k, i64 n, Matrix<const T> b, T* packed) {
  const Panels<T> panels = packedLayout(packed, k, n);
  if (b.columnStride == 1) {
    packRows(k, n, b, panels);
  } else {
    packColumns(k, n, b, panels);
  }
  return panels;
}

}  // namespace kn::product
