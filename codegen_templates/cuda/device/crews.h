#pragma once

#include "codegen_templates/common/crew.h"
#include "codegen_templates/cuda/device/threads.h"

// How a GPU's threads share the matrices of a batch.

namespace kn {

/// Shares the positions of a rectangle between the threads of a block, and waits for them all.
template <class Visit>
KN_INLINE void forEachElement(i64 rows, i64 columns, Visit visit) {
  const int width = columns < kWarpThreads / 4 ? 1 : kWarpThreads;
  for (i64 row = threadIdx.x / width; row < rows; row += kBlockThreads / width) {
    for (i64 column = threadIdx.x % width; column < columns; column += width) visit(row, column);
  }
  barrier();
}

/// The crew of all the threads in a block. Its members do what those of `Solo` do.
struct BlockCrew {
  template <class T>
  using Sum = f64;

  template <class Visit>
  void each(i64 count, Visit visit) const {
    forEachElement(count, 1, [&](i64 i, i64) { visit(i); });
  }

  template <class Visit>
  void each(i64 rows, i64 columns, Visit visit) const {
    forEachElement(rows, columns, visit);
  }

  template <class Term>
  auto sum(i64 count, Term term) const {
    f64 total = 0;
    for (i64 i = threadIndex(); i < count; i += kBlockThreads) total += term(i);
    return static_cast<decltype(term(0))>(reduceSum<kBlockThreads>(total));
  }

  template <class Term>
  auto largest(i64 rows, i64 columns, Term term) const {
    decltype(abs(term(0, 0))) most = 0;
    forEachElement(rows, columns, [&](i64 i, i64 j) { most = maximum(most, abs(term(i, j))); });
    return reduceMax<kBlockThreads>(most);
  }
};

/// Calls `f(crew, matrix)` for each matrix, with one thread if they are small, and otherwise with a block.
template <class F>
KN_INLINE void forEachMatrix(Team team, i64 batch, bool areSmall, F f) {
  if (areSmall) {
    for (i64 matrix = team.thread(); matrix < batch; matrix += team.threads()) f(Solo{}, matrix);
  } else {
    for (i64 matrix = team.block; matrix < batch; matrix += team.blocks) f(BlockCrew{}, matrix);
  }
}

}  // namespace kn
