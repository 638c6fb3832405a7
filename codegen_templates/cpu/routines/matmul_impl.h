#pragma once

#include "codegen_templates/cpu/routines/matmul_batches.h"
#include "codegen_templates/cpu/routines/matmul_guards.h"
#include "codegen_templates/cpu/routines/matmul_packing.h"
#include "codegen_templates/cpu/routines/matmul_triangles.h"

// How a product is cut up. The method and the blocks of k follow from sizes and strides alone; only the cuts
// across m and n, which change no bits, depend on the workers.

#define KN_INSTANTIATE_MATMUL(T)         \
  KN_INSTANTIATE(matmul, T);             \
  KN_INSTANTIATE(matmulBatch, T);        \
  KN_INSTANTIATE(multiply, T);           \
  KN_INSTANTIATE(multiplyLower, T);      \
  KN_INSTANTIATE(guardProduct, T);       \
  KN_INSTANTIATE(guardPackedProduct, T); \
  KN_INSTANTIATE(packRight, T);          \
  KN_INSTANTIATE(matmulPacked, T)

namespace kn::product {

/// Where the tiles read the right operand.
enum class Source : u8 { InPlace, PackedByBlock, PackedBefore };

/// A product of this many terms in all takes about a millisecond, and polls between its blocks.
constexpr i64 kPolledVolume = i64{1} << 24U;

/// A product's tasks, each of which is a block of `c`.
template <class T>
struct Plan {
  Product<T> whole;
  Source source;
  i64 depth;
  i64 rowsPerTask;
  i64 columnBlocks;
  u8* scratch;
  i64 packingBytes;
  Team polled;  ///< Empty unless the product is long.
};

/// Some terms of some columns.
template <class T>
KN_INLINE Product<T> partOf(const Product<T>& p, i64 column, i64 columns, i64 term, i64 terms) {
  const Write write = term > 0 && p.write == Write::Set ? Write::Add : p.write;
  return {p.m,
          columns,
          minimum(terms, p.k - term),
          p.a.from(0, term),
          p.b.from(term, column),
          p.c.from(0, column),
          write};
}

template <class T>
KN_INLINE Product<T> rowsOf(const Product<T>& p, i64 row, i64 rows) {
  return {minimum(rows, p.m - row), p.n, p.k, p.a.from(row, 0), p.b, p.c.from(row, 0), p.write};
}

template <class T>
KN_INLINE Product<T> transposed(const Product<T>& p) {
  return {p.n, p.m, p.k, p.b.transposed(), p.a.transposed(), p.c.transposed(), p.write};
}

template <class T>
[[gnu::noinline]] static void runTask(const Plan<T>& plan, i64 task, int worker) {
  constexpr i64 kWidth = kPanelWidth<T>;
  const Product<T> p = rowsOf(plan.whole, task / plan.columnBlocks * plan.rowsPerTask, plan.rowsPerTask);
  const i64 panels = ceilDiv(p.n, kWidth);
  const i64 block = task % plan.columnBlocks;
  const i64 begin = panels * block / plan.columnBlocks * kWidth;
  const i64 end = minimum(panels * (block + 1) / plan.columnBlocks * kWidth, p.n);
  KN_ROLLED
  for (i64 term = 0; term < p.k && !isInterrupted(plan.polled); term += plan.depth) {
    const Product<T> part = partOf(p, begin, end - begin, term, plan.depth);
    Panels<T> b = {part.b.data, part.b.rowStride, kWidth};
    if (plan.source == Source::PackedByBlock) {
      b = pack(part.k, part.n, part.b, reinterpret_cast<T*>(plan.scratch + worker * plan.packingBytes));
    } else if (plan.source == Source::PackedBefore) {
      b = packedLayout(p.b.data, p.k, p.n);
      b.data += begin / kWidth * b.panelStride + term * b.rowStride;
    }
    multiplyBlock(part, b);
  }
}

/// How many of the workers share the columns; the rest of their number goes into cutting the rows. Each cut
/// of the rows packs `b` again, which only tall blocks repay.
KN_INLINE i64 columnWays(i64 workers, i64 m, i64 panels) {
  if (m >= kThresholds.rowsPerWorker * workers) return 1;
  i64 ways = workers;
  KN_ROLLED
  while (workers % ways != 0 || (panels < 4 * ways && panels % ways != 0)) --ways;
  return m < 4 * workers / ways ? workers : ways;
}

template <class T>
[[gnu::noinline]] static void multiplyTiled(Team team, const Product<T>& p, Source source, void* scratch,
                                            i64 packingBytes) {
  constexpr i64 kWidth = kPanelWidth<T>;
  constexpr i64 kSize = sizeof(T);
  const bool packs = source == Source::PackedByBlock;
  const i64 blockBytes = packs ? packingBytes : kThresholds.maxPackingBytes;
  const i64 leastRowBytes = minimum(roundUp(p.n * kSize, kVectorBytes), kMaxPanelBytes);
  const i64 maxDepth =
      packs ? minimum(kThresholds.maxDepth, packingBytes / leastRowBytes) : kThresholds.maxDepth;
  const i64 depth = ceilDiv(p.k, ceilDiv(p.k, maxDepth));
  const i64 panels = ceilDiv(p.n, kWidth);
  i64 columnBlocks = ceilDiv(panels, maximum(blockBytes / (depth * kWidth * kSize), 1));
  i64 rowsPerTask = p.m;
  if (team.workers > 1) {
    const i64 ways = columnWays(team.workers, p.m, panels);
    columnBlocks = minimum(roundUp(columnBlocks, ways), panels);
    rowsPerTask = roundUp(ceilDiv(p.m, team.workers / ways), 2);
  }
  const Plan<T> plan = {p,
                        source,
                        depth,
                        rowsPerTask,
                        columnBlocks,
                        static_cast<u8*>(scratch),
                        packingBytes,
                        p.m * p.n * p.k >= kPolledVolume ? team : Team{}};
  parallelFor(team, ceilDiv(p.m, rowsPerTask) * columnBlocks,
              [&](i64 task, int worker) { runTask(plan, task, worker); });
}

constexpr int kDotRows = 4;
constexpr int kMaxDotColumns = 4;

/// One column of up to kDotRows rows, with contiguous operands.
template <class T>
KN_INLINE void multiplyDots(const Product<T>& p) {
  constexpr int N = kLanes<T>;
  const T* rows[kDotRows];
  Vec<T, N> sums[kDotRows];
  const i64 whole = p.k / N * N;
  const Vec<T, N> tail = loadFirst<N>(p.b.data + whole, p.k - whole);
  KN_UNROLLED
  for (int i = 0; i < kDotRows; ++i) {
    rows[i] = &p.a(minimum(i, p.m - 1), 0);
    sums[i] = loadFirst<N>(rows[i] + whole, p.k - whole) * tail;
  }
  KN_ROLLED
  for (i64 k = 0; k < whole; k += N) {
    KN_UNROLLED
    for (int i = 0; i < kDotRows; ++i) sums[i] = fma(load<N>(rows[i] + k), load<N>(p.b.data + k), sums[i]);
  }
  KN_UNROLLED
  for (int i = 0; i < kDotRows; ++i) {
    if (i < p.m) p.c(i, 0) = combined(p.write, p.write == Write::Set ? T{} : p.c(i, 0), reduceSum(sums[i]));
  }
}

/// For a result too narrow to fill vectors, they run along k instead. Here `c` may have any strides.
template <class T>
[[gnu::noinline]] static void multiplyNarrow(const Product<T>& whole) {
  constexpr i64 kDepth = kThresholds.dotBytes / sizeof(T);
  alignas(kCacheLine) T columns[kMaxDotColumns][kDepth];
  KN_ROLLED
  for (i64 term = 0; term < whole.k; term += kDepth) {
    Product<T> p = partOf(whole, 0, whole.n, term, kDepth);
    if (p.b.rowStride != 1) {
      KN_ROLLED
      for (i64 column = 0; column < p.n; ++column) {
        KN_ROLLED
        for (i64 k = 0; k < p.k; ++k) columns[column][k] = p.b(k, column);
      }
      p.b = {columns[0], 1, kDepth};
    }
    KN_ROLLED
    for (i64 row = 0; row < p.m; row += kDotRows) {
      KN_ROLLED
      for (i64 column = 0; column < p.n; ++column)
        multiplyDots(partOf(rowsOf(p, row, kDotRows), column, 1, 0, p.k));
    }
  }
}

/// Tiles waste most of their lanes on a narrow result, and spend longer on transposing `b` than a few rows
/// repay.
template <class T>
KN_INLINE bool suitsDots(const Product<T>& p, i64 maxColumns) {
  return p.a.columnStride == 1 && (p.n == 1 || (p.n <= maxColumns && p.k >= p.n * kLanes<T>));
}

/// Packing pays when a block is read often, and is too spread out to stay in the first-level cache. Short
/// rows that are an odd number of cache lines apart never evict each other, so they bear more readings.
template <class T>
KN_INLINE Source sourceOf(const Product<T>& p) {
  if (p.b.columnStride != 1) return Source::PackedByBlock;
  const i64 pitch = abs(p.b.rowStride) * static_cast<i64>(sizeof(T));
  const bool isWellSpread = pitch % (2 * kCacheLine) == kCacheLine && pitch < 4096;
  const bool isCompact = minimum(p.k, kThresholds.maxDepth) * pitch <= kThresholds.compactBytes;
  const i64 maxRows = isWellSpread ? kThresholds.maxWellSpreadRows : kThresholds.maxUnpackedRows;
  return isCompact || p.m <= maxRows ? Source::InPlace : Source::PackedByBlock;
}

/// A step of a loop or of a factorization often is, and is too short to bear any planning.
template <class T>
KN_INLINE bool isOneBlock(Team team, const Product<T>& p) {
  return team.workers == 1 && p.k <= kThresholds.maxDepth && p.m * p.n * p.k < kPolledVolume &&
         p.k * p.n * static_cast<i64>(sizeof(T)) <= kThresholds.maxPackingBytes;
}

/// Whether there is nothing to multiply, in which case this has written the result.
template <class T>
KN_INLINE bool finishedEmpty(const Product<T>& p) {
  if (p.m > 0 && p.n > 0 && p.k > 0) return false;
  if (p.write != Write::Set || p.n <= 0) return true;
  KN_ROLLED
  for (i64 row = 0; row < p.m; ++row) __builtin_memset(&p.c(row, 0), 0, p.n * sizeof(T));
  return true;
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
[[gnu::noinline]] void multiply(Team team, const Product<T>& p, void* scratch, i64 packingBytes) {
  using namespace product;
  if (finishedEmpty(p)) return;
  team = teamOf(team, p);
  const Product<T> flipped = transposed(p);
  const bool isNarrow = suitsDots(p, minimum(kLanes<T> / 4, kMaxDotColumns));
  if (isNarrow || (p.b.columnStride != 1 && suitsDots(flipped, kMaxDotColumns))) {
    const Product<T>& dots = isNarrow ? p : flipped;
    parallelRange(team, dots.m, kDotRows, dots.n * dots.k / 4,
                  [&](i64 begin, i64 end) { multiplyNarrow(rowsOf(dots, begin, end - begin)); });
    return;
  }
  const Product<T>& tiled = p.n == 1 && p.a.rowStride == 1 && p.c.rowStride == 1 ? flipped : p;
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
