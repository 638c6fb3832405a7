#pragma once

#include "codegen_templates/cpu/routines/matmul_batches.h"
#include "codegen_templates/cpu/routines/matmul_blocks.h"
#include "codegen_templates/cpu/routines/matmul_guards.h"
#include "codegen_templates/cpu/routines/matmul_thin.h"
#include "codegen_templates/cpu/routines/matmul_triangles.h"

// Which method a product takes. That follows from its sizes and strides, and never from the workers.

#define KN_INSTANTIATE_MATMUL(T)         \
  KN_INSTANTIATE(matmul, T);             \
  KN_INSTANTIATE(matmulBatch, T);        \
  KN_INSTANTIATE(multiply, T);           \
  KN_INSTANTIATE(multiplyPanels, T);     \
  KN_INSTANTIATE(multiplyLower, T);      \
  KN_INSTANTIATE(guardProduct, T);       \
  KN_INSTANTIATE(guardPackedProduct, T); \
  KN_INSTANTIATE(packRight, T);          \
  KN_INSTANTIATE(matmulPacked, T)

namespace kn::product {

/// A step of a loop or of a factorization often is, and is too short to bear any planning.
template <class T>
KN_INLINE bool isOneBlock(Team team, const Product<T>& p) {
  return team.workers == 1 && p.k <= kThresholds.maxDepth && p.m * p.n * p.k < kPolledVolume &&
         p.k * p.n * static_cast<i64>(sizeof(T)) <= kThresholds.maxPackingBytes;
}

/// A tiny result has too few tiles to share, so the workers share k. Its long sums gain accuracy too.
/// Only for `Write::Set`.
template <class T>
KN_INLINE void multiplyInRuns(Team team, const Product<T>& p, i64 runs, u8* scratch, i64 packingBytes) {
  const i64 pitch = scratch::partialProductBytes(p.m, p.n, sizeof(T)) / sizeof(T);
  T* const partials = reinterpret_cast<T*>(scratch + team.workers * packingBytes);
  parallelFor(team, runs, [&](i64 run, int worker) {
    const i64 first = p.k * run / runs;
    Product<T> part = partOf(p, 0, p.n, first, p.k * (run + 1) / runs - first);
    part.c = {partials + run * pitch, p.n, 1};
    part.write = Write::Set;  // `partOf` adds later terms to `c`, but each run starts a sum of its own.
    multiply(Team{}, part, scratch + worker * packingBytes, packingBytes);
  });
  KN_ROLLED
  for (i64 i = 0; i < p.m * p.n; ++i) {
    T sum = 0;
    KN_ROLLED
    for (i64 run = 0; run < runs; ++run) sum += partials[run * pitch + i];
    p.c(i / p.n, i % p.n) = sum;
  }
}

}  // namespace kn::product

namespace kn {
inline namespace KN_TARGET {

template <class T>
void multiplyPanels(const Product<T>& p, product::Panels<T> b, product::Lookahead* lookahead) {
  product::multiplyBlock(p, b, lookahead);
}

template <class T>
[[gnu::noinline]] void multiply(Team team, const Product<T>& p, void* scratch, i64 packingBytes) {
  using namespace product;
  if (finishedEmpty(p) || finishedThin(team, p, scratch, packingBytes)) return;
  team = teamOf(team, p);
  const Product<T> tiled = p.n == 1 && p.a.rowStride == 1 && p.c.rowStride == 1 ? transposed(p) : p;
  const Source source = sourceOf(tiled);
  if (source == Source::InPlace && isOneBlock(team, tiled)) {
    multiplyBlock(tiled, {tiled.b.data, tiled.b.rowStride, kPanelWidth<T>});
  } else {
    multiplyTiled(team, tiled, source, scratch, packingBytes);
  }
}

template <class T>
[[gnu::noinline]] void matmul(Team team, i64 m, i64 n, i64 k, Matrix<const T> a, Matrix<const T> b,
                              Matrix<T> c, void* scratch) {
  const Product<T> p = {m, n, k, a, b, c, Write::Set};
  const i64 packingBytes = scratch::packingBytes(m, n, k, sizeof(T));
  const i64 runs = scratch::partialProducts(k);
  if (runs > 1 && m * n * static_cast<i64>(sizeof(T)) <= kThresholds.maxPartialProductBytes) {
    product::multiplyInRuns(teamOf(team, p), p, runs, static_cast<u8*>(scratch), packingBytes);
  } else if (product::isGram(p)) {
    product::multiplyGram(team, p, scratch, packingBytes);
  } else {
    multiply(team, p, scratch, packingBytes);
  }
}

template <class T>
void packRight(i64 k, i64 n, Matrix<const T> b, T* packed) {
  product::pack(k, n, b, packed);
}

template <class T>
void matmulPacked(Team team, i64 m, i64 n, i64 k, Matrix<const T> a, const T* packed, Matrix<T> c) {
  using namespace product;
  const Product<T> p = {m, n, k, a, {packed, 0, 0}, c, Write::Set};
  if (finishedEmpty(p)) return;
  team = teamOf(team, p);
  if (isOneBlock(team, p)) {
    multiplyBlock(p, packedLayout(packed, k, n));
  } else {
    multiplyTiled(team, p, Source::PackedBefore, nullptr, 0);
  }
}

}  // namespace KN_TARGET
}  // namespace kn
