#pragma once

#include "codegen_templates/cpu/routines/matmul_guards.h"
#include "codegen_templates/cpu/routines/matmul_packing.h"

// Batches of products. The workers share the batch. Small products are taken in groups that fit the
// first-level cache, and each tile runs through a whole group in one call.

namespace kn::product {

constexpr i64 kTasksPerPoll = 32;

template <class T>
struct Batch {
  i64 m;
  i64 n;
  i64 k;
  Matrices<const T> a;
  Matrices<const T> b;
  Matrices<T> c;
};

/// How many products make a group: none if they are large, or if vectors had better run along their sums.
template <class T>
KN_INLINE i64 groupSize(const Batch<T>& p) {
  if (p.k == 0 || p.k > kThresholds.maxDepth || (p.n <= kLanes<T> / 4 && p.k >= 4 * kLanes<T>)) return 0;
  return kThresholds.productGroupBytes / static_cast<i64>(sizeof(T)) / (p.m * p.k + p.k * p.n + p.m * p.n);
}

/// Copies right operands so that they stand side by side in one matrix.
template <class T>
KN_INLINE Matrices<const T> sideBySide(i64 count, i64 k, i64 n, Matrices<const T> b, T* to) {
  if (b.stride == 0) count = 1;
  // Transposes that follow each other closely are the transpose of one tall matrix.
  const i64 together = b.stride == n * b.first.columnStride ? count : 1;
  KN_ROLLED
  for (i64 i = 0; i < count; i += together) copyColumns<T>(k, together * n, b[i], to + i * n, count * n);
  return {{to, count * n, 1}, b.stride == 0 ? 0 : n};
}

template <class T>
[[gnu::noinline]] static void multiplyGroup(const Batch<T>& p, i64 first, i64 count) {
  constexpr i64 kWidth = kPanelWidth<T>;
  alignas(kCacheLine) T copies[kThresholds.productGroupBytes / sizeof(T)];
  Matrices<const T> b = {p.b[first], p.b.stride};
  if (b.first.columnStride != 1 && p.n > 1) b = sideBySide(count, p.k, p.n, b, copies);
  Tiles<T> tiles = {p.k, {}, {}, {}, Write::Set, count * b.stride, count, p.a.stride, b.stride, p.c.stride};
  KN_ROLLED
  for (i64 column = 0; column < p.n; column += kWidth) {
    tiles.b = {b.first.data + column, b.first.rowStride, kWidth};
    KN_ROLLED
    for (i64 row = 0; row < p.m; row += stripRows(p.m - row)) {
      tiles.a = p.a[first].from(row, 0);
      tiles.c = p.c[first].from(row, column);
      multiplyNarrowTiles(tiles, stripRows(p.m - row), minimum(p.n - column, kWidth));
    }
  }
}

/// Calls `f(team, task, scratch)` for each of the tasks into which a batch is cut.
template <class T, class F>
KN_INLINE void shareBatch(Team team, i64 batch, i64 m, i64 n, i64 k, i64 tasks, void* scratch, F f) {
  team.workers = static_cast<int>(batchWorkers<i64>(batch, m, n, k, team.workers));
  // A few large products would leave workers idle, so they share each one.
  const bool sharesEach =
      tasks < 4 * team.workers && tasks % team.workers != 0 &&
      scratch::productWorkers<i64>(scratch::volume(m, n, k), team.workers) == team.workers;
  const i64 workerBytes = matmulScratchBytes<i64>(m, n, k, 1, sizeof(T));
  parallelFor(sharesEach ? Team{} : team, tasks, [&](i64 task, int worker) {
    if (isInterrupted(team, task, kTasksPerPoll)) return;
    f(sharesEach ? team : alone(team), task, static_cast<u8*>(scratch) + worker * workerBytes);
  });
}

}  // namespace kn::product

namespace kn {
inline namespace KN_TARGET {

template <class T>
void matmulBatch(Team team, i64 batch, i64 m, i64 n, i64 k, Matrices<const T> a, Matrices<const T> b,
                 Matrices<T> c, Guards guards, void* scratch) {
  using namespace product;
  if (batch == 0 || m == 0 || n == 0) return;
  const Batch<T> p = {m, n, k, a, b, c};
  const i64 group = groupSize(p);
  const i64 perTask = maximum(group, 1);
  shareBatch<T>(team, batch, m, n, k, ceilDiv(batch, perTask), scratch, [&](Team each, i64 task, void* own) {
    const i64 first = task * perTask;
    const i64 count = minimum(perTask, batch - first);
    if (group > 0) {
      multiplyGroup(p, first, count);
    } else {
      matmul(each, m, n, k, a[task], b[task], c[task], own);
    }
    KN_ROLLED
    for (i64 i = first; (guards.left || guards.right) && i < first + count; ++i)
      guardProduct(each, m, n, k, a[i], b[i], c[i], guards);
  });
}

}  // namespace KN_TARGET
}  // namespace kn
