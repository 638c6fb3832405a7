#pragma once

#include "codegen_templates/cpu/routines/matmul_words.h"

// Products of bytes. They have the tiles of a product of floats, with a word for an element. Packing takes so
// little of their time that constant weights gain nothing from a packed copy.

#define KN_INSTANTIATE_MATMUL_BYTES(A)                                      \
  template decltype(kn::matmulBytes<A, kn::u8>) kn::matmulBytes<A, kn::u8>; \
  template decltype(kn::matmulBytes<A, kn::i8>) kn::matmulBytes<A, kn::i8>

namespace kn::product {

/// The depth and the width of a block, which lies on the stack.
constexpr i64 kBlockWords = kThresholds.lowDepth;
constexpr i64 kBlockPanels =
    maximum(kThresholds.lowBlockBytes / (kBlockWords * kPanelVectors * kVectorBytes), 1);
constexpr i64 kBlockColumns = kBlockPanels * kPanelWidth<i32>;
constexpr i64 kPanelWords = kBlockWords * kPanelWidth<i32>;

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
    Words terms[kPanelVectors];
    KN_UNROLLED
    for (int i = 0; i < kPanelVectors; ++i) terms[i] = load<N>(panel + word * kPanelWidth<i32> + i * N);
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

/// One block of the columns, from `begin`, for all of k.
template <class Format, class A>
[[gnu::noinline]] static void multiplyByteColumns(const Product<i32, A, u8>& whole, i64 begin,
                                                  bool isSigned) {
  constexpr i64 kWidth = kPanelWidth<i32>, kDepth = kBlockWords * Format::kTerms;
  const i32 offset = isSigned == Format::kIsRightSigned ? 0 : isSigned ? -128 : 128;
  alignas(kCacheLine) i32 panels[kBlockPanels * kPanelWords];
  WordStrip strip;
  __builtin_memset(strip.starts, 0, sizeof strip.starts);
  const auto blockAt = [&](i64 column, i64 term) {
    return partOf(whole, column, minimum(whole.n - column, kBlockColumns), term, kDepth);
  };
  KN_ROLLED
  for (i64 term = 0; term < whole.k; term += kDepth) {
    const Product<i32, A, u8> p = blockAt(begin, term);
    KN_ROLLED
    for (i64 column = 0; column < p.n; column += kWidth) {
      packWordPanel<Format, kBlockWords>(p.k, minimum(p.n - column, kWidth), p.b.from(0, column),
                                         offset != 0 ? 0x80 : 0, panels + column / kWidth * kPanelWords);
    }
    const auto next = term + kDepth < whole.k ? blockAt(begin, term + kDepth) : blockAt(begin + p.n, 0);
    const i64 steps = p.m / kStripRows * (p.n / kWidth) * (p.k / Format::kTerms);
    Lookahead lookahead = next.n > 0 ? lookaheadOver(next.k, next.n, next.b, steps) : Lookahead{};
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
        tile(strip, panels + column / kWidth * kPanelWords, p.c.from(row, column), p.n - column, p.write,
             lookahead);
    }
  }
}

template <class Format, class A, class B>
KN_INLINE void multiplyBytes(Team team, i64 batch, i64 m, i64 n, i64 k, Matrices<const A> a,
                             Matrices<const B> b, Matrices<i32> c) {
  if (m == 0 || n == 0) return;
  const i64 columnBlocks = ceilDiv(n, kBlockColumns);
  // Each cut of the rows packs `b` again.
  const i64 rowWays = batch * columnBlocks < team.workers ? team.workers : 1;
  const i64 rows = roundUp(evenPiece(m, minimum(ceilDiv(m, rowWays), kThresholds.maxLowRows)), kStripRows);
  const i64 rowBlocks = ceilDiv(m, rows), tasks = batch * rowBlocks * columnBlocks;
  const Team sharing = teamFor(team, tasks, (rows + kStripRows) * kBlockColumns * (k + 1) / 128);
  parallelFor(sharing, tasks, [&](i64 task, int) {
    if (isInterrupted(sharing, task, 32)) return;
    const i64 i = task / columnBlocks / rowBlocks, begin = task % columnBlocks * kBlockColumns;
    const Matrix<const u8> bytes = {reinterpret_cast<const u8*>(b[i].data), b.first.rowStride,
                                    b.first.columnStride};
    const auto p = rowsOf<i32, A, u8>({m, n, k, a[i], bytes, c[i], Write::Set},
                                      task / columnBlocks % rowBlocks * rows, rows);
    if (!finishedEmpty(partOf(p, begin, minimum(n - begin, kBlockColumns), 0, k)))
      multiplyByteColumns<Format>(p, begin, kIsSigned<B>);
  });
}

}  // namespace kn::product

namespace kn {
inline namespace KN_TARGET {

template <class A, class B>
void matmulBytes(Team team, i64 batch, i64 m, i64 n, i64 k, Matrices<const A> a, Matrices<const B> b,
                 Matrices<i32> c) {
  using namespace product;
#if defined(__AVX2__)
  if (runsQuads()) return multiplyBytes<Quads<kIsSigned<A>>>(team, batch, m, n, k, a, b, c);
#endif
  multiplyBytes<Pairs>(team, batch, m, n, k, a, b, c);
}

}  // namespace KN_TARGET
}  // namespace kn
