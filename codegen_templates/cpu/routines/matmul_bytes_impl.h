#pragma once

#include "codegen_templates/cpu/routines/matmul_batches.h"
#include "codegen_templates/cpu/routines/matmul_blocks.h"
#include "codegen_templates/cpu/routines/matmul_dots.h"
#include "codegen_templates/cpu/routines/matmul_rows.h"
#include "codegen_templates/cpu/routines/matmul_words.h"

// Products of bytes. They have the tiles of a product of floats, with a word for an element. Packing takes so
// little of their time that constant weights gain nothing from a packed copy.

#define KN_INSTANTIATE_MATMUL_BYTES(A)                                      \
  template decltype(kn::matmulBytes<A, kn::u8>) kn::matmulBytes<A, kn::u8>; \
  template decltype(kn::matmulBytes<A, kn::i8>) kn::matmulBytes<A, kn::i8>

namespace kn::product {

/// The most that a block holds. Words are multiplied so fast that a smaller one would spend too long on `c`.
constexpr i64 kBlockWords = 2 * kThresholds.lowDepth;
constexpr i64 kBlockBytes = 4 * kThresholds.lowBlockBytes;

/// Some rows of `a` as words, and what their sums start from.
struct WordStrip {
  static constexpr i64 kPitch = roundUp(kBlockWords, kLanes<i32>);
  alignas(kCacheLine) i32 words[kStripRows * kPitch];
  i32 starts[kStripRows];
  i64 depth;
};

/// Multiplies a strip by one panel, of which `c` has so many columns.
template <class Format, int kRows>
[[gnu::noinline]] static void multiplyWords(const WordStrip& a, const i32* panel, Matrix<i32> c, i64 columns,
                                            Write write, Lookahead& sharedLookahead) {
  constexpr int N = kLanes<i32>;
  Lookahead lookahead = sharedLookahead;
  Words sums[kRows * kPanelVectors];
  KN_UNROLLED
  for (int i = 0; i < kRows * kPanelVectors; ++i) sums[i] = a.starts[i / kPanelVectors];
  KN_UNROLLED
  for (int row = 0; row < kRows; ++row) prefetch<kPanelVectors>(c.data + row * c.rowStride);
  i64 word = 0;
  const auto step = [&]() __attribute__((always_inline)) {
    const i32* const row = panel + word * kPanelWidth<i32>;
    prefetch<kPanelVectors>(row + kPrefetchRows * kPanelWidth<i32>);
    Words terms[kPanelVectors];
    KN_UNROLLED
    for (int i = 0; i < kPanelVectors; ++i) terms[i] = load<N>(row + i * N);
    KN_UNROLLED
    for (int i = 0; i < kRows * kPanelVectors; ++i) {
      const Words left = a.words[i / kPanelVectors * WordStrip::kPitch + word];
      sums[i] = Format::addProducts(sums[i], left, terms[i % kPanelVectors]);
    }
  };
  KN_ROLLED
  for (; word < a.depth && lookahead.rows > 0; ++word) {
    advance(lookahead);
    step();
  }
  KN_ROLLED
  for (; word < a.depth; ++word) step();
  const auto finish = [&](i64 count) __attribute__((always_inline)) {
    KN_UNROLLED
    for (int i = 0; i < kRows * kPanelVectors; ++i) {
      i32* const place = c.data + i / kPanelVectors * c.rowStride + i % kPanelVectors * N;
      const i64 lanes = count - i % kPanelVectors * N;
      storeFirst(place, write == Write::Set ? sums[i] : sums[i] + loadFirst<N>(place, lanes), lanes);
    }
  };
  columns >= kPanelWidth<i32> ? finish(kPanelWidth<i32>) : finish(columns);
  sharedLookahead = lookahead;
}

/// The bytes of `b` were packed less `offset`, for which the sums make up.
template <class Format, class A>
KN_INLINE void packWordStrip(i64 rows, i64 k, Matrix<const A> a, i32 offset, WordStrip& strip) {
  constexpr i32 kOnes = Format::kTerms == 4 ? 0x01010101 : 0x00010001;
  packWordRows<Format>(rows, k, a, A{0}, strip.words, WordStrip::kPitch);
  strip.depth = ceilDiv(k, Format::kTerms);
  KN_ROLLED
  for (i64 row = 0; offset != 0 && row < rows; ++row) {
    Words sum = {};
    KN_ROLLED
    for (i64 word = 0; word < strip.depth; word += kLanes<i32>)
      sum = Format::addProducts(sum, load<kLanes<i32>>(strip.words + row * WordStrip::kPitch + word), kOnes);
    strip.starts[row] = offset * reduceSum(sum);
  }
}

/// A product of at most kBlockWords terms, while the `next` block of `b` is fetched.
template <class Format, class A>
[[gnu::noinline]] static void multiplyByteBlock(const Product<i32, A, u8>& p, const Product<i32, A, u8>& next,
                                                bool isSigned, i32* panels) {
  constexpr i64 kWidth = kPanelWidth<i32>;
  const i32 offset = isSigned == Format::kIsRightSigned ? 0 : isSigned ? -128 : 128;
  const i64 words = ceilDiv(p.k, Format::kTerms);
  KN_ROLLED
  for (i64 column = 0; column < p.n; column += kWidth) {
    packWordPanel<Format, kBlockWords>(p.k, minimum(p.n - column, kWidth), p.b.from(0, column),
                                       offset != 0 ? 0x80 : 0, panels + column * words);
  }
  const i64 steps = p.m / kStripRows * (p.n / kWidth) * words;
  Lookahead lookahead = next.n > 0 ? lookaheadOver(next.k, next.n, next.b, steps) : Lookahead{};
  WordStrip strip;
  __builtin_memset(strip.starts, 0, sizeof strip.starts);
  KN_ROLLED
  for (i64 row = 0; row < p.m; row += stripRows(p.m - row)) {
    const i64 rows = stripRows(p.m - row);
    packWordStrip<Format>(rows, p.k, p.a.from(row, 0), offset, strip);
    const auto tile = rows == kStripRows ? multiplyWords<Format, kStripRows>
                      : rows == 4        ? multiplyWords<Format, 4>
                      : rows == 2        ? multiplyWords<Format, 2>
                                         : multiplyWords<Format, 1>;
    KN_ROLLED
    for (i64 column = 0; column < p.n; column += kWidth)
      tile(strip, panels + column * words, p.c.from(row, column), p.n - column, p.write, lookahead);
  }
}

/// Each task is a block of `c`. The sums are exact, so any cut gives the same.
template <class Format, class A, class B>
KN_INLINE void multiplyByWords(Team team, const Product<i32, A, B>& p, u8* scratch, i64 packingBytes) {
  constexpr i64 kWidth = kPanelWidth<i32>, kRowBytes = kWidth * sizeof(i32);
  const i64 blockBytes = minimum(packingBytes, kBlockBytes);
  const i64 words = evenPiece(ceilDiv(p.k, Format::kTerms), minimum(kBlockWords, blockBytes / kRowBytes));
  const i64 depth = words * Format::kTerms, panels = ceilDiv(p.n, kWidth);
  team = teamFor(teamOf(team, p), p.k, (p.m + kStripRows) * p.n / 128 + 1);
  // Each cut of the rows packs `b` again, but leaves `c` in the caches of the workers that will read it.
  const i64 ways =
      p.m >= kThresholds.byteRowsPerWorker * team.workers ? 1 : columnWays(team.workers, p.m, panels);
  const i64 blocks = minimum(roundUp(ceilDiv(panels, blockBytes / (words * kRowBytes)), ways), panels);
  const i64 rowWays = team.workers / ways;
  const i64 rows = roundUp(ceilDiv(p.m, roundUp(ceilDiv(p.m, kThresholds.maxLowRows), rowWays)), 2);
  const Matrix<const u8> bytes = {reinterpret_cast<const u8*>(p.b.data), p.b.rowStride, p.b.columnStride};
  const Team polled = p.m * p.n * p.k >= kPolledVolume ? team : Team{};
  parallelFor(team, ceilDiv(p.m, rows) * blocks, [&](i64 task, int worker) {
    const auto band =
        rowsOf<i32, A, u8>({p.m, p.n, p.k, p.a, bytes, p.c, p.write}, task / blocks * rows, rows);
    const auto partAt = [&](i64 block, i64 term) {
      const auto start = [&](i64 i) { return minimum(panels * i / blocks * kWidth, p.n); };
      return partOf(band, start(block), start(block + 1) - start(block), term, depth);
    };
    const i64 block = task % blocks;
    KN_ROLLED
    for (i64 term = 0; term < p.k && !isInterrupted(polled); term += depth) {
      multiplyByteBlock<Format>(partAt(block, term),
                                term + depth < p.k ? partAt(block, term + depth) : partAt(block + 1, 0),
                                kIsSigned<B>, reinterpret_cast<i32*>(scratch + worker * packingBytes));
    }
  });
}

template <class A, class B>
[[gnu::noinline]] static void multiplyBytes(Team team, const Product<i32, A, B>& p, u8* scratch) {
  if (finishedEmpty(p)) return;
  const i64 packingBytes = scratch::packingBytes(p.m, p.n, p.k, sizeof(i32));
  // So few rows do not repay packing, and widen `b` as they go.
  if (p.m <= kThresholds.maxStreamedRows / 2) {
    if (p.b.columnStride == 1) return multiplyByRows(team, p, scratch, packingBytes);
    if (p.b.rowStride == 1) return multiplyByDots(team, transposed(p));
  }
#if defined(__AVX2__)
  if (runsQuads()) return multiplyByWords<Quads<kIsSigned<A>>>(team, p, scratch, packingBytes);
#endif
  multiplyByWords<Pairs>(team, p, scratch, packingBytes);
}

}  // namespace kn::product

namespace kn {
inline namespace KN_TARGET {

template <class A, class B>
void matmulBytes(Team team, i64 batch, i64 m, i64 n, i64 k, Matrices<const A> a, Matrices<const B> b,
                 Matrices<i32> c, void* scratch) {
  product::shareBatch<i32>(team, batch, m, n, k, batch, scratch, [&](Team each, i64 i, void* own) {
    product::multiplyBytes<A, B>(each, {m, n, k, a[i], b[i], c[i], Write::Set}, static_cast<u8*>(own));
  });
}

}  // namespace KN_TARGET
}  // namespace kn
