#pragma once

#include "codegen_templates/cpu/routines/matmul_packing.h"

// How a product is cut into blocks for the tiles. The blocks of k follow from sizes and strides alone; only
// the cuts across m and n, which change no bits, depend on the workers.

namespace kn::product {

/// Where the tiles read the right operand.
enum class Source : u8 { InPlace, PackedByBlock, PackedBefore };

static_assert(kThresholds.lowDepth <= kThresholds.maxDepth);

/// Whether a product has so few rows that it would spend much of its time waiting for `b`.
template <class T, class A, class B>
KN_INLINE bool isLow(const Product<T, A, B>& p) {
  return p.m <= kThresholds.maxLowRows && isFar(p.k, p.n);
}

/// Packing pays when a block is read often, and is too spread out to stay in the first-level cache. Short
/// rows that are an odd number of cache lines apart never evict each other, so they bear more readings.
template <class T, class A, class B>
KN_INLINE Source sourceOf(const Product<T, A, B>& p) {
  if (!__is_same(B, T) || p.b.columnStride != 1) return Source::PackedByBlock;
  const i64 pitch = abs(p.b.rowStride) * static_cast<i64>(sizeof(T));
  if (minimum(p.k, kThresholds.maxDepth) * pitch <= kThresholds.compactBytes) return Source::InPlace;
  // The fewer the rows, the surer it must be that `b` is in no cache.
  const i64 doubt = p.m <= kThresholds.maxUnpackedRows ? 8 : 1;
  if (p.m > kThresholds.maxStreamedRows && isLow(p) && isFar(p.k, p.n / doubt)) return Source::PackedByBlock;
  const bool isWellSpread = pitch % (2 * kCacheLine) == kCacheLine && pitch < 4096;
  const i64 maxRows = isWellSpread ? kThresholds.maxWellSpreadRows : kThresholds.maxUnpackedRows;
  return p.m <= maxRows ? Source::InPlace : Source::PackedByBlock;
}

/// A product's tasks, each of which is a block of `c`.
template <class T, class A, class B>
struct Plan {
  Product<T, A, B> whole;
  Source source;
  bool looksAhead;
  i64 depth;
  i64 rowsPerTask;
  i64 columnBlocks;
  u8* scratch;
  i64 packingBytes;
  Team polled;  ///< Empty unless the product is long.
};

template <class T, class A, class B>
KN_INLINE i64 firstColumn(const Plan<T, A, B>& plan, i64 block) {
  constexpr i64 kWidth = kPanelWidth<T>;
  return minimum(ceilDiv(plan.whole.n, kWidth) * block / plan.columnBlocks * kWidth, plan.whole.n);
}

/// For the block of `b` after the one that starts at `term`. After a task's last, that is the first of the
/// next task, which the same worker is likely to take.
template <class T, class A, class B>
KN_INLINE Lookahead lookaheadFrom(const Plan<T, A, B>& plan, i64 block, i64 term, i64 steps) {
  const Product<T, A, B>& p = plan.whole;
  const bool isLast = term + plan.depth >= p.k;
  block += isLast;
  if (!plan.looksAhead || block == plan.columnBlocks) return {};
  term = isLast ? 0 : term + plan.depth;
  const i64 column = firstColumn(plan, block);
  return lookaheadOver(minimum(plan.depth, p.k - term), firstColumn(plan, block + 1) - column,
                       p.b.from(term, column), steps);
}

/// Widens a narrow `a`, a few strips at a time.
template <class T, class A, class B>
KN_INLINE void multiplyByPanels(const Product<T, A, B>& p, Panels<T> b, Lookahead* lookahead) {
  if constexpr (__is_same(A, T)) {
    multiplyPanels<T>({p.m, p.n, p.k, p.a, {}, p.c, p.write}, b, lookahead);
  } else {
    constexpr i64 kRows = 16, kPitch = roundUp(kThresholds.maxDepth, kLanes<T>);
    alignas(kCacheLine) T wide[kRows * kPitch];
    KN_ROLLED
    for (i64 row = 0; row < p.m; row += kRows) {
      const Product<T, A, B> part = rowsOf(p, row, kRows);
      if (p.a.columnStride == 1) {
        packRows<T>(part.m, p.k, part.a, {wide, kPitch, kPanelWidth<T>});
      } else {
        copyColumns(part.m, p.k, part.a, wide, kPitch);
      }
      multiplyPanels<T>({part.m, p.n, p.k, {wide, kPitch, 1}, {}, part.c, p.write}, b, lookahead);
    }
  }
}

template <class T, class A, class B>
[[gnu::noinline]] static void runTask(const Plan<T, A, B>& plan, i64 task, int worker) {
  constexpr i64 kWidth = kPanelWidth<T>;
  const auto p = rowsOf(plan.whole, task / plan.columnBlocks * plan.rowsPerTask, plan.rowsPerTask);
  const i64 block = task % plan.columnBlocks;
  const i64 begin = firstColumn(plan, block), end = firstColumn(plan, block + 1);
  KN_ROLLED
  for (i64 term = 0; term < p.k && !isInterrupted(plan.polled); term += plan.depth) {
    const auto part = partOf(p, begin, end - begin, term, plan.depth);
    Panels<T> b = {};
    if (plan.source == Source::PackedByBlock) {
      b = pack(part.k, part.n, part.b, reinterpret_cast<T*>(plan.scratch + worker * plan.packingBytes));
    } else if constexpr (__is_same(B, T)) {
      b = {part.b.data, part.b.rowStride, kWidth};
      if (plan.source == Source::PackedBefore) {
        b = packedLayout(p.b.data, p.k, p.n);
        b.data += begin / kWidth * b.panelStride + term * b.rowStride;
      }
    }
    Lookahead lookahead = lookaheadFrom(plan, block, term, part.m / kStripRows * (part.n / kWidth) * part.k);
    multiplyByPanels(part, b, &lookahead);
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

template <class T, class A, class B>
[[gnu::noinline]] static void multiplyTiled(Team team, const Product<T, A, B>& p, Source source,
                                            void* scratch, i64 packingBytes) {
  constexpr i64 kWidth = kPanelWidth<T>;
  constexpr i64 kSize = sizeof(T);
  const bool packs = source == Source::PackedByBlock, looksAhead = packs && isLow(p);
  i64 blockBytes = looksAhead ? kThresholds.lowBlockBytes : kThresholds.maxPackingBytes;
  i64 maxDepth = looksAhead ? kThresholds.lowDepth : kThresholds.maxDepth;
  if (packs) {
    blockBytes = minimum(blockBytes, packingBytes);
    maxDepth = minimum(maxDepth, packingBytes / minimum(roundUp(p.n * kSize, kVectorBytes), kMaxPanelBytes));
  }
  const i64 depth = evenPiece(p.k, maxDepth);
  const i64 panels = ceilDiv(p.n, kWidth);
  i64 columnBlocks = ceilDiv(panels, maximum(blockBytes / (depth * kWidth * kSize), 1));
  i64 rowsPerTask = p.m;
  if (team.workers > 1) {
    const bool mostlyPacks = looksAhead && p.m <= kThresholds.maxUnpackedRows;
    const i64 ways = mostlyPacks ? team.workers : columnWays(team.workers, p.m, panels);
    columnBlocks = minimum(roundUp(columnBlocks, ways), panels);
    rowsPerTask = roundUp(ceilDiv(p.m, team.workers / ways), 2);
  }
  const Plan<T, A, B> plan = {p,
                              source,
                              looksAhead,
                              depth,
                              rowsPerTask,
                              columnBlocks,
                              static_cast<u8*>(scratch),
                              packingBytes,
                              p.m * p.n * p.k >= kPolledVolume ? team : Team{}};
  parallelFor(team, ceilDiv(p.m, rowsPerTask) * columnBlocks,
              [&](i64 task, int worker) { runTask(plan, task, worker); });
}

}  // namespace kn::product
