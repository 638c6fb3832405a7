#pragma once

#include "codegen_templates/cpu/routines/matmul_parts.h"

// Products of a few rows and a wide matrix `b`, whose rows are contiguous. Each of those is read once, and
// its multiples are added to the result. Workers share k, so that each reads long stretches of memory.

namespace kn::product {

constexpr int kRowStreams = 4;
constexpr i64 kMaxRuns = 16;

/// Adds the terms 0, `spacing`, 2 `spacing` and so on, of which there are kTerms. The rows of `c` are padded
/// to whole vectors.
template <int kTerms, class T, class A, class B>
KN_INLINE void addRows(const Product<T, A, B> p, i64 spacing) {
  constexpr int N = kLanes<T>;
  constexpr int kVectors = kVectorRegisters / 8;
  constexpr i64 kAhead = kStreamAhead / sizeof(B);
  T factors[kThresholds.maxStreamedRows][kTerms];
  KN_ROLLED
  for (i64 row = 0; row < p.m; ++row) {
    KN_UNROLLED
    for (int i = 0; i < kTerms; ++i) factors[row][i] = p.a(row, i * spacing);
  }
  const i64 stride = spacing * p.b.rowStride, gap = p.b.rowStride - p.n;
  const auto addColumns = [&]<int kCount>(i64 column, i64 lanes) __attribute__((always_inline)) {
    Vec<T, N> terms[kCount][kTerms];
    KN_UNROLLED
    for (int i = 0; i < kTerms; ++i) {
      const B* const from = p.b.data + i * stride + column;
      KN_UNROLLED
      for (int v = 0; v < kCount; ++v) {
        if (v * N * sizeof(B) % kCacheLine == 0)
          __builtin_prefetch(from + v * N + kAhead + (column + kAhead < p.n ? 0 : gap));
        terms[v][i] = loadFirstAs<T>(from + v * N, lanes);
      }
    }
    KN_ROLLED
    for (i64 row = 0; row < p.m; ++row) {
      Vec<T, N> own[kTerms];
      KN_UNROLLED
      for (int i = 0; i < kTerms; ++i) own[i] = factors[row][i];
      KN_UNROLLED
      for (int v = 0; v < kCount; ++v) {
        Vec<T, N> sum = own[0] * terms[v][0];
        KN_UNROLLED
        for (int i = 1; i < kTerms; ++i) sum = multiplyAdd(own[i], terms[v][i], sum);
        T* const to = p.c.data + row * p.c.rowStride + column + v * N;
        store(to, load<N>(to) + sum);
      }
    }
  };
  i64 column = 0;
  KN_ROLLED
  for (; column + kVectors * N <= p.n; column += kVectors * N)
    addColumns.template operator()<kVectors>(column, N);
  KN_ROLLED
  for (; column < p.n; column += N) addColumns.template operator()<1>(column, p.n - column);
}

/// Sets `c`. The sums grow on the stack, since a processor's prefetcher would keep taking the cache lines
/// beside its own from another worker.
template <class T, class A, class B>
[[gnu::noinline]] static void streamRows(Product<T, A, B> p) {
  alignas(kCacheLine) T sums[kThresholds.streamedSumBytes / sizeof(T)];
  const Matrix<T> result = p.c;
  p.c = {sums, roundUp(p.n, kLanes<T>), 1};
  __builtin_memset(sums, 0, p.m * p.c.rowStride * sizeof(T));
  const i64 spacing = p.k / kRowStreams;
  KN_ROLLED
  for (i64 term = 0; term < spacing; ++term) addRows<kRowStreams>(partOf(p, 0, p.n, term, p.k), spacing);
  KN_ROLLED
  for (i64 term = spacing * kRowStreams; term < p.k; ++term) addRows<1>(partOf(p, 0, p.n, term, 1), 0);
  KN_ROLLED
  for (i64 row = 0; row < p.m; ++row) __builtin_memcpy(&result(row, 0), &p.c(row, 0), p.n * sizeof(T));
}

/// Into how many runs k is cut, if all but the first take `runBytes` for their sums. Each new
/// stream starts slowly, so only long runs are cut again.
KN_INLINE i64 runsOf(i64 k, i64 columns, i64 blocks, i64 runBytes, i64 scratchBytes) {
  i64 runs = 1;
  KN_ROLLED
  while (runs * blocks < kMaxRuns && (2 * runs - 1) * runBytes <= scratchBytes &&
         k / (2 * runs) >= kRowStreams && isFar(k / runs / minimum(runs, 4), columns))
    runs *= 2;
  return runs;
}

/// For `Write::Set`, and at most `maxStreamedRows`. The runs do not depend on the workers.
template <class T, class A, class B>
KN_INLINE void multiplyByRows(Team team, const Product<T, A, B>& p, void* scratch, i64 scratchBytes) {
  constexpr i64 kLine = kCacheLine / sizeof(T);
  const i64 leastBlocks = ceilDiv(p.n, kThresholds.streamedSumBytes / kCacheLine / p.m * kLine);
  const i64 width = roundUp(ceilDiv(p.n, leastBlocks > 2 ? roundUp(leastBlocks, 2) : leastBlocks), kLine);
  const i64 blocks = ceilDiv(p.n, width), pitch = roundUp(p.n, kLine);
  const i64 runs = runsOf(p.k, width, blocks, p.m * pitch * sizeof(T), scratchBytes);
  const auto sumsOf = [&](i64 run) {
    return run == 0 ? p.c : Matrix<T>{static_cast<T*>(scratch) + (run - 1) * p.m * pitch, pitch, 1};
  };
  team = teamFor(team, p.k, maximum(p.m * p.n / 16, fetchCycles<B>(p.n)));
  parallelFor(team, runs * blocks, [&](i64 task, int) {
    const i64 run = task / blocks, column = task % blocks * width;
    const auto start = [&](i64 i) { return i == runs ? p.k : p.k / kRowStreams * i / runs * kRowStreams; };
    Product<T, A, B> part =
        partOf(p, column, minimum(width, p.n - column), start(run), start(run + 1) - start(run));
    part.c = sumsOf(run).from(0, column);
    streamRows(part);
  });
  KN_ROLLED
  for (i64 row = 0; runs > 1 && row < p.m; ++row) {
    KN_ROLLED
    for (i64 column = 0; column < p.n; column += kLanes<T>) {
      Vec<T, kLanes<T>> sum = {};
      KN_ROLLED
      for (i64 run = 0; run < runs; ++run) sum += loadFirstAs<T>(&sumsOf(run)(row, column), p.n - column);
      storeFirst(&p.c(row, column), sum, p.n - column);
    }
  }
}

}  // namespace kn::product
