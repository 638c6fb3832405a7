#pragma once

#include "codegen_templates/cpu/routines/matmul.h"
#include "codegen_templates/cpu/vector.h"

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

/// A right operand as panels of kPanelWidth columns, each row of which can be read in whole vectors.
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

template <class T>
struct Strip {
  i64 rows;
  i64 depth;
  Matrix<const T> a;
  Panels<T> b;
  Matrix<T> c;
  Write write;
  i64 ahead;  ///< How far past an element of `b` lies the one that is fetched meanwhile.
};

template <int kVectors>
KN_INLINE void prefetch(const void* p) {
  KN_UNROLLED
  for (int byte = 0; byte < kVectors * kVectorBytes; byte += kCacheLine)
    __builtin_prefetch(static_cast<const u8*>(p) + byte);
}

/// Computes the tiles from vector `first` of each row up to vector `end`.
template <class T, int kRows, int kVectors>
static void multiplyTiles(const Strip<T>& strip, i64 first, i64 end) {
  constexpr int N = kLanes<T>;
  using V = Vec<T, N>;
  const i64 ahead = strip.ahead;
  const T* rows[kRows];
  KN_UNROLLED
  for (int row = 0; row < kRows; ++row) {
    rows[row] = &strip.a(row, 0);
    asm("" : "+r"(rows[row]));  // Or each step would find the rows by a chain of additions.
  }
  KN_ROLLED
  for (; first < end; first += kVectors) {
    Panels<T> b = {vectorAt(strip.b, first), strip.b.rowStride, strip.b.panelStride};
    T* const c = strip.c.data + first * N;
    const i64 rowStride = strip.c.rowStride;
    KN_UNROLLED
    for (int row = 0; row < kRows; ++row) prefetch<kVectors>(c + row * rowStride);
    V sums[kRows * kVectors] = {};
    i64 column = 0;
    i64 remaining = strip.depth;
    KN_ROLLED
    do {
      if constexpr (kRows >= 4) prefetch<kVectors>(b.data + ahead);
      KN_UNROLLED
      for (int i = 0; i < kRows * kVectors; ++i) {
        sums[i] = fma(V(rows[i / kVectors][column]), load<N>(vectorAt(b, i % kVectors)), sums[i]);
      }
      column += strip.a.columnStride;
      b.data += b.rowStride;
    } while (--remaining != 0);

    if (strip.write != Write::Set) {
      const V sign = V(T(strip.write == Write::Add ? 1 : -1));
      KN_UNROLLED
      for (int i = 0; i < kRows * kVectors; ++i) {
        sums[i] = fma(sums[i], sign, load<N>(c + i / kVectors * rowStride + i % kVectors * N));
      }
    }
    KN_UNROLLED
    for (int i = 0; i < kRows * kVectors; ++i)
      store(c + i / kVectors * rowStride + i % kVectors * N, sums[i]);
  }
}

template <class T>
using TileFunction = void (*)(const Strip<T>&, i64, i64);

template <class T, int kRows, int kVectors>
static constexpr TileFunction<T> tileFunction() {
  if constexpr (kRows * kVectors <= kAccumulators) return multiplyTiles<T, kRows, kVectors>;
  return nullptr;
}

/// By the logarithm of the tile's width in vectors; null where the tile does not fit the registers. Without
/// `static`, the linker would keep one instruction set's table for all.
template <class T, int kRows>
static constexpr TileFunction<T> kTileFunctions[] = {tileFunction<T, kRows, 1>(), tileFunction<T, kRows, 2>(),
                                                     tileFunction<T, kRows, 4>(),
                                                     tileFunction<T, kRows, kMaxTileVectors>()};

/// The height of the next strip. Eight rows are faster as two fours than as six and two.
KN_INLINE i64 stripRows(i64 remaining) {
  if (remaining >= kStripRows && remaining != 8) return kStripRows;
  return remaining >= 4 ? 4 : minimum(remaining, 2);
}

/// Covers the first `vectors` of the strip with the widest tiles that fit.
template <class T>
KN_INLINE void multiplyVectors(const Strip<T>& strip, i64 vectors) {
  const TileFunction<T>* functions = strip.rows == kStripRows ? kTileFunctions<T, kStripRows>
                                     : strip.rows == 4        ? kTileFunctions<T, 4>
                                     : strip.rows == 2        ? kTileFunctions<T, 2>
                                                              : kTileFunctions<T, 1>;
  i64 done = 0;
  KN_ROLLED
  for (int shift = __builtin_ctz(kMaxTileVectors); done < vectors; --shift) {
    const i64 end = vectors >> shift << shift;
    if (end == done || functions[shift] == nullptr) continue;
    functions[shift](strip, done, end);
    done = end;
  }
}

/// What `write` makes of an old value and a new sum.
template <class V>
KN_INLINE V combined(Write write, V old, V sum) {
  return write == Write::Set ? sum : write == Write::Add ? V(old + sum) : V(old - sum);
}

/// A last panel that ends inside a vector goes through a buffer, so that the tiles need no masks.
template <class T>
static void multiplyRaggedPanel(Strip<T> strip, i64 first, i64 columns) {
  constexpr int N = kLanes<T>;
  alignas(kCacheLine) T buffer[kStripRows][kPanelWidth<T>];
  const Matrix<T> c = strip.c.from(0, first);
  const Write write = strip.write;
  strip.b.data = vectorAt(strip.b, first / N);
  strip.c = {buffer[0], kPanelWidth<T>, 1};
  strip.write = Write::Set;
  multiplyVectors(strip, ceilDiv(columns, N));
  KN_ROLLED
  for (i64 column = 0; column < columns; column += N) {
    KN_ROLLED
    for (i64 row = 0; row < strip.rows; ++row) {
      T* const to = c.data + row * c.rowStride + column;
      Vec<T, N> sum = load<N>(&buffer[row][column]);
      if (write != Write::Set) sum = combined(write, loadFirst<N>(to, columns - column), sum);
      storeFirst(to, sum, columns - column);
    }
  }
}

/// Copies the strip of a transposed `a`, each column of which would take a cache line.
template <class T>
KN_INLINE Matrix<const T> packStrip(const Strip<T>& strip, i64 readableRows, T* buffer) {
  constexpr int kPitch = 8;
  const Matrix<const T> a = strip.a;
  const i64 depth = strip.depth;
  KN_ROLLED
  for (i64 k = 0; k < depth; ++k) {
    __builtin_prefetch(a.data + k * a.columnStride + kPitch + kCacheLine / sizeof(T), 0,
                       2);  // For later strips.
    store(buffer + k * kPitch, loadFirst<kPitch>(a.data + k * a.columnStride, readableRows));
  }
  return {buffer, 1, kPitch};
}

/// A product with k from 1 to `maxDepth`, whose right operand is `b` in place of `p.b`.
template <class T>
[[gnu::noinline]] static void multiplyBlock(const Product<T>& p, Panels<T> b) {
  alignas(kCacheLine) T stripBuffer[8 * kThresholds.maxDepth];
  const bool packsStrips = p.a.rowStride == 1 &&
                           minimum(p.a.columnStride, p.k) > kThresholds.maxUnpackedStrip &&
                           p.n > kPanelWidth<T>;
  // A wide matrix that is read where it lies may be in main memory, which a few rows are too short to wait
  // for. So the first strip fetches a whole panel ahead.
  const bool hasLongRows = b.rowStride * static_cast<i64>(sizeof(T)) > 1280;
  const i64 whole = p.n % kLanes<T> == 0 ? p.n : p.n / kPanelWidth<T> * kPanelWidth<T>;
  KN_ROLLED
  for (i64 row = 0; row < p.m;) {
    Strip<T> strip = {stripRows(p.m - row),
                      p.k,
                      p.a.from(row, 0),
                      b,
                      p.c.from(row, 0),
                      p.write,
                      row == 0 && hasLongRows ? kPanelWidth<T> : kPrefetchRows * b.rowStride};
    if (packsStrips) strip.a = packStrip(strip, p.m - row, stripBuffer);
    multiplyVectors(strip, whole / kLanes<T>);
    if (whole < p.n) multiplyRaggedPanel(strip, whole, p.n - whole);
    row += strip.rows;
  }
}

}  // namespace kn::product
