#pragma once

#include "codegen_templates/cpu/vector.h"

// What a sweep needs to read an operand across its rows.

namespace kn {

/// to[j, i] = from[i, j]. It may write all of `to`, a square whose side is a multiple of 8.
template <class T>
[[gnu::noinline]] static void transposeBlock(i64 rows, i64 columns, const T* from, i64 stride, T* to,
                                             i64 side) {
  constexpr int N = minimum(kLanes<T>, 8);
  KN_ROLLED
  for (i64 row = 0; row < rows; row += N) {
    KN_ROLLED
    for (i64 column = 0; column < columns; column += N) {
      Vec<T, N> square[N];
      KN_UNROLLED
      for (int i = 0; i < N; ++i) {
        const T* const first = from + minimum(row + i, rows - 1) * stride + column;
        __builtin_prefetch(first + side * stride, 0, 2);  // For the next block.
        square[i] = loadFirst<N>(first, columns - column);
      }
      transposeSquares<N, N, T>(square);
      KN_UNROLLED
      for (int i = 0; i < N; ++i) store(to + (column + i) * side + row, square[i]);
    }
  }
}

/// A plain store first reads its cache line, and the processor cannot foresee those of a block's many rows.
template <class T, int N>
KN_INLINE void storeOrStream(T* p, Vec<T, N> v, bool streams) {
  if (sizeof v >= 32 && streams && reinterpret_cast<u64>(p) % sizeof v == 0) {
    __builtin_nontemporal_store(v, reinterpret_cast<Vec<T, N>*>(p));
  } else {
    store(p, v);
  }
}

/// Orders streamed stores before those that follow.
KN_INLINE void finishStreams(bool streams) {
  if (streams) __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

}  // namespace kn
