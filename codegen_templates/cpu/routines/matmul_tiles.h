#pragma once

#include "codegen_templates/cpu/routines/matmul_lookahead.h"

// The inner loops of a product. A strip of a few rows of `a` stays in the first-level cache and meets each
// panel of `b` in turn, and their tile of `c` is summed in registers. Every element is summed in the order of
// k whatever its tile, so the way that a product is cut into tiles never changes a bit.

namespace kn::product {

constexpr int kStripRows = 6;
constexpr int kAccumulators = kVectorRegisters * 3 / 4;
constexpr int kPanelVectors = kAccumulators / kStripRows;
constexpr int kMaxTileVectors = 8;
static_assert(kMaxPanelBytes % (kPanelVectors * kVectorBytes) == 0);

template <class T>
constexpr i64 kPanelWidth = kPanelVectors * kLanes<T>;

/// How many rows ahead of its use a right operand is fetched.
constexpr i64 kPrefetchRows = 12;

/// A right operand as panels of kPanelWidth columns, whose rows are contiguous.
template <class T>
struct Panels {
  const T* data;
  i64 rowStride;
  i64 panelStride;
};

template <class T>
KN_INLINE const T* vectorAt(Panels<T> b, u64 vector) {
  return b.data + vector / kPanelVectors * b.panelStride + vector % kPanelVectors * kLanes<T>;
}

/// Tiles of one shape, at equal distances: along a strip, or through a batch.
template <class T>
struct Tiles {
  i64 depth;
  Matrix<const T> a;
  Panels<T> b;
  Matrix<T> c;
  Write write;
  i64 ahead;  ///< How far past an element of `b` lies the one that is fetched meanwhile.
  i64 count = 1;
  i64 aStep = 0;
  i64 bStep = 0;
  i64 cStep = 0;
  Lookahead* lookahead = nullptr;
};

template <int kVectors>
KN_INLINE void prefetch(const void* p) {
  KN_UNROLLED
  for (int byte = 0; byte < kVectors * kVectorBytes; byte += kCacheLine)
    __builtin_prefetch(static_cast<const u8*>(p) + byte);
}

/// A ragged tile reads and writes only `lastLanes` of its last vector.
template <class T, int kRows, int kVectors, bool kIsRagged, bool kLooksAhead = false>
static void multiplyTiles(const Tiles<T>& tiles, i64 lastLanes) {
  constexpr int N = kLanes<T>;
  using V = Vec<T, N>;
  const auto loadVector = [=](const T* p, int vector) __attribute__((always_inline)) {
    return kIsRagged && vector == kVectors - 1 ? loadFirst<N>(p, lastLanes) : load<N>(p);
  };
  const i64 ahead = tiles.ahead;
  Lookahead lookahead = kLooksAhead ? *tiles.lookahead : Lookahead{};
  const T* rows[kRows];
  KN_UNROLLED
  for (int row = 0; row < kRows; ++row) {
    rows[row] = &tiles.a(row, 0);
    asm("" : "+r"(rows[row]));  // Or each step would find the rows by a chain of additions.
  }
  KN_ROLLED
  for (i64 tile = 0; tile < tiles.count; ++tile) {
    Panels<T> b = {tiles.b.data + tile * tiles.bStep, tiles.b.rowStride, tiles.b.panelStride};
    T* const c = tiles.c.data + tile * tiles.cStep;
    const i64 rowStride = tiles.c.rowStride;
    KN_UNROLLED
    for (int row = 0; row < kRows; ++row) prefetch<kVectors>(c + row * rowStride);
    V sums[kRows * kVectors] = {};
    i64 column = tile * tiles.aStep;
    i64 remaining = tiles.depth;
    KN_ROLLED
    do {
      if constexpr (kRows >= 4) prefetch<kVectors>(b.data + ahead);
      if constexpr (kLooksAhead) advance(lookahead);
      V terms[kVectors];
      KN_UNROLLED
      for (int i = 0; i < kVectors; ++i) terms[i] = loadVector(vectorAt(b, i), i);
      KN_UNROLLED
      for (int i = 0; i < kRows * kVectors; ++i)
        sums[i] = fma(V(rows[i / kVectors][column]), terms[i % kVectors], sums[i]);
      column += tiles.a.columnStride;
      b.data += b.rowStride;
    } while (--remaining != 0);

    const auto place = [=](int i) { return c + i / kVectors * rowStride + i % kVectors * N; };
    if (tiles.write != Write::Set) {
      const V sign = V(T(tiles.write == Write::Add ? 1 : -1));
      KN_UNROLLED
      for (int i = 0; i < kRows * kVectors; ++i)
        sums[i] = fma(sums[i], sign, loadVector(place(i), i % kVectors));
    }
    // A load must wait for a masked store to finish, so whole vectors do without.
    const bool isMasked = kIsRagged && lastLanes < N;
    KN_UNROLLED
    for (int i = 0; i < kRows * kVectors; ++i) {
      isMasked&& i % kVectors == kVectors - 1 ? storeFirst(place(i), sums[i], lastLanes)
                                              : store(place(i), sums[i]);
    }
  }
  if constexpr (kLooksAhead) *tiles.lookahead = lookahead;
}

template <class T>
using TileFunction = void (*)(const Tiles<T>&, i64);

/// The tiles of one height.
template <class T>
struct TileShapes {
  int widePanels;  ///< A low tile spans several panels, to have enough sums under way.
  TileFunction<T> wide;
  TileFunction<T> panel;
  TileFunction<T> lookingAhead;           ///< Low tiles are too few to be worth it.
  TileFunction<T> ragged[kPanelVectors];  ///< By their vectors, from 1.
};

/// Without `static`, the linker would keep one instruction set's table for all.
template <class T, int kRows>
static constexpr TileShapes<T> kTileShapes = []<int... kIndex>(LaneIndices<int, kIndex...>) {
  constexpr int kPanels = minimum(kStripRows / kRows, kMaxTileVectors / kPanelVectors);
  return TileShapes<T>{kPanels,
                       multiplyTiles<T, kRows, kPanels * kPanelVectors, false>,
                       multiplyTiles<T, kRows, kPanelVectors, false>,
                       multiplyTiles<T, kRows, kPanelVectors, false, kRows >= 4>,
                       {multiplyTiles<T, kRows, kIndex + 1, true>...}};
}(Lanes<kPanelVectors>{});

template <class T>
KN_INLINE const TileShapes<T>& tileShapes(i64 rows) {
  if (rows == kStripRows) return kTileShapes<T, kStripRows>;
  return rows == 4 ? kTileShapes<T, 4> : rows == 2 ? kTileShapes<T, 2> : kTileShapes<T, 1>;
}

/// The height of the next strip. Eight rows are faster as two fours than as six and two.
KN_INLINE i64 stripRows(i64 remaining) {
  if (remaining >= kStripRows && remaining != 8) return kStripRows;
  return remaining >= 4 ? 4 : minimum(remaining, 2);
}

/// For tiles that are at most a panel wide.
template <class T>
KN_INLINE void multiplyNarrowTiles(const Tiles<T>& tiles, i64 rows, u64 columns) {
  tileShapes<T>(rows).ragged[(columns - 1) / kLanes<T>](tiles, (columns - 1) % kLanes<T> + 1);
}

/// Covers a strip with the widest tiles that fit.
template <class T>
KN_INLINE void multiplyStrip(Tiles<T>& tiles, i64 rows, u64 columns) {
  const TileShapes<T>& shapes = tileShapes<T>(rows);
  const auto cover = [&](TileFunction<T> function, i64 count, i64 panels) __attribute__((always_inline)) {
    if (count == 0) return;
    tiles.count = count;
    tiles.bStep = panels * tiles.b.panelStride;
    tiles.cStep = panels * kPanelWidth<T>;
    function(tiles, kLanes<T>);
    tiles.b.data += count * tiles.bStep;
    tiles.c.data += count * tiles.cStep;
  };
  u32 panels = columns / kPanelWidth<T>;
  if (shapes.widePanels > 1) {
    cover(shapes.wide, panels / shapes.widePanels, shapes.widePanels);
    panels %= shapes.widePanels;
  }
  cover(tiles.lookahead && tiles.lookahead->rows > 0 ? shapes.lookingAhead : shapes.panel, panels, 1);
  tiles.count = 1;
  if (columns % kPanelWidth<T> != 0) multiplyNarrowTiles(tiles, rows, columns % kPanelWidth<T>);
}

/// The rows of a transposed `a` that are copied together: whole strips, and more than a cache line.
template <class T>
constexpr i64 kCopiedRows = kStripRows * 16 / sizeof(T);

/// Copies some strips of a transposed `a`, each column of which would take a cache line of its own.
template <class T>
KN_INLINE Matrix<const T> packStrips(Matrix<const T> a, i64 depth, i64 rows, T* buffer) {
  constexpr int N = 32 / sizeof(T);
  KN_ROLLED
  for (i64 k = 0; k < depth; ++k) {
    const T* const column = a.data + k * a.columnStride;
    KN_UNROLLED
    for (int line = 0; line < 2; ++line)  // For the next strips.
      __builtin_prefetch(column + 2 * kCopiedRows<T> - 1 - line * kCacheLine / sizeof(T), 0, 2);
    KN_UNROLLED
    for (int i = 0; i < kCopiedRows<T>; i += N)
      store(buffer + k * kCopiedRows<T> + i, loadFirst<N>(column + i, rows - i));
  }
  return {buffer, 1, kCopiedRows<T>};
}

/// A product with k from 1 to `maxDepth`, whose right operand is `b` in place of `p.b`.
template <class T>
[[gnu::noinline]] static void multiplyBlock(const Product<T>& p, Panels<T> b,
                                            Lookahead* lookahead = nullptr) {
  alignas(kCacheLine) T stripBuffer[kCopiedRows<T> * kThresholds.maxDepth];
  const bool packsStrips = p.a.rowStride == 1 &&
                           minimum(p.a.columnStride, p.k) > kThresholds.maxUnpackedStrip &&
                           p.n > kPanelWidth<T>;
  // A wide matrix that is read where it lies may be in main memory, which a few rows are too short to wait
  // for. So the first strip fetches a whole panel ahead.
  const bool hasLongRows = b.rowStride * static_cast<i64>(sizeof(T)) > 1280;
  Matrix<const T> a = p.a;
  i64 readyRows = packsStrips ? 0 : p.m;
  KN_ROLLED
  for (i64 row = 0; row < p.m;) {
    const i64 rows = stripRows(p.m - row);
    if (row + rows > readyRows) {
      a = packStrips(p.a.from(row, 0), p.k, p.m - row, stripBuffer);
      readyRows = row + kCopiedRows<T>;
    }
    Tiles<T> tiles = {.depth = p.k,
                      .a = a,
                      .b = b,
                      .c = p.c.from(row, 0),
                      .write = p.write,
                      .ahead = row == 0 && hasLongRows ? kPanelWidth<T> : kPrefetchRows * b.rowStride,
                      .lookahead = lookahead};
    multiplyStrip(tiles, rows, p.n);
    row += rows;
    a = a.from(rows, 0);
  }
}

}  // namespace kn::product

namespace kn {
inline namespace KN_TARGET {

/// `multiplyBlock` for other translation units, which then need no tiles of their own.
template <class T>
KN_SHARED void multiplyPanels(const Product<T>& p, product::Panels<T> b, product::Lookahead* lookahead);

}  // namespace KN_TARGET
}  // namespace kn
