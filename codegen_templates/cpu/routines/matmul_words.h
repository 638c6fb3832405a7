#pragma once

#include "codegen_templates/cpu/routines/matmul_packing.h"
#include "codegen_templates/library/cpu_level.h"

// Bytes are multiplied in words of 32 bits, each of which holds a few terms of one sum. A format says how
// many those are, whether those of the right operand are signed, and how to add the products of two words to
// a sum.

namespace kn::product {

using Words = Vec<i32, kLanes<i32>>;

namespace {

/// Two terms of 16 bits, for any processor. An instruction for bytes exists, but its sums saturate.
struct Pairs {
  static constexpr int kTerms = 2;
  static constexpr bool kIsRightSigned = false;

  KN_INLINE Words addProducts(Words sum, Words left, Words right) {
    constexpr int N = kLanes<i32>;
    const auto a = __builtin_bit_cast(Vec<short, 2 * N>, left),
               b = __builtin_bit_cast(Vec<short, 2 * N>, right);
#if defined(KN_AVX512)
    return sum + Words(__builtin_ia32_pmaddwd512(a, b));
#elif defined(__AVX2__)
    return sum + Words(__builtin_ia32_pmaddwd256(a, b));
#elif defined(__x86_64__)
    return sum + Words(__builtin_ia32_pmaddwd128(a, b));
#else
    const Vec<i32, 2 * N> products = convert<i32>(a) * convert<i32>(b);
    return sum + (pick<N, 0, 2>(products) + pick<N, 1, 2>(products));
#endif
  }
};

#if defined(__AVX2__)
/// Four bytes, for VNNI, which multiplies unsigned ones by signed ones.
template <bool kIsLeftSigned>
struct Quads {
  static constexpr int kTerms = 4;
  static constexpr bool kIsRightSigned = !kIsLeftSigned;

  KN_INLINE Words addProducts(Words sum, Words left, Words right) {
    const Words isUnsigned = kIsLeftSigned ? right : left, isSigned = kIsLeftSigned ? left : right;
    // A built-in would need all its callers to be compiled for VNNI.
#if defined(KN_AVX512)
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(isUnsigned), "v"(isSigned));
#else
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(isUnsigned), "x"(isSigned));
#endif
    return sum;
  }
};

[[maybe_unused]] bool runsQuads() {
  static int answer = -1;
  if (__atomic_load_n(&answer, __ATOMIC_RELAXED) < 0)
    __atomic_store_n(&answer, HostCpu().hasVnni(kVectorBytes == 64 ? 4 : 3), __ATOMIC_RELAXED);
  return __atomic_load_n(&answer, __ATOMIC_RELAXED) != 0;
}
#endif

}  // namespace

/// Makes words of each row of x[rows, k], in whole vectors. `flip` is XORed into each byte first.
template <class Format, class X>
KN_INLINE void packWordRows(i64 rows, i64 k, Matrix<const X> x, X flip, i32* to, i64 pitch) {
  constexpr int kBytes = Format::kTerms * kLanes<i32>;
  const auto put = [&](i64 row, i64 term, Vec<X, kBytes> bytes) __attribute__((always_inline)) {
    i32* const place = to + row * pitch + term / Format::kTerms;
    if constexpr (Format::kTerms == 4) {
      store(place, __builtin_bit_cast(Words, bytes ^ flip));
    } else {
      store(place, __builtin_bit_cast(Words, convert<short>(bytes ^ flip)));
    }
  };
  const i64 whole = x.columnStride == 1 ? k / kBytes * kBytes : 0;
  KN_ROLLED
  for (i64 row = 0; row < rows; ++row) {
    const X* const from = &x(row, 0);
    KN_ROLLED
    for (i64 term = 0; term < whole; term += kBytes) put(row, term, load<kBytes>(from + term));
    KN_ROLLED
    for (i64 term = whole; term < k; term += kBytes) {
      put(row, term,
          x.columnStride == 1 ? loadFirst<kBytes>(from + term, k - term)
                              : loadStrided<kBytes>(&x(row, term), x.columnStride, k - term));
    }
  }
}

/// Makes words of each column of b[k, n], in one panel. Terms past the end may be anything, since those of
/// the left operand are zero.
template <class Format, i64 kMaxWords>
[[gnu::noinline]] static void packWordPanel(i64 k, i64 n, Matrix<const u8> b, u8 flip, i32* panel) {
  constexpr int N = kLanes<i32>, kTerms = Format::kTerms;
  constexpr i64 kWidth = kPanelWidth<i32>;
  const i64 words = ceilDiv(k, kTerms);
  if (b.columnStride != 1) {
    constexpr i64 kPitch = roundUp(kMaxWords, N);
    alignas(kCacheLine) i32 columns[N * kPitch];
    KN_ROLLED
    for (i64 column = 0; column < kWidth; column += N) {
      const i64 count = minimum(n - column, N);
      if (count <= 0) return;
      packWordRows<Format>(count, k, b.from(0, column).transposed(), flip, columns, kPitch);
      transpose(count, words, columns, kPitch, panel + column, kWidth, RowEnds::Padded);
    }
    return;
  }
  const auto flips = static_cast<i32>(flip * (kTerms == 4 ? 0x01010101U : 0x00010001U));
  const auto packColumns = [&](i64 columns) __attribute__((always_inline)) {
    KN_ROLLED
    for (i64 word = 0; word < words; ++word) {
      Words all[kPanelVectors] = {};
      KN_UNROLLED
      for (int i = 0; i < kTerms; ++i) {
        const u8* const row = b.data + minimum(word * kTerms + i, k - 1) * b.rowStride;
        KN_UNROLLED
        for (int v = 0; v < kPanelVectors; ++v)
          all[v] |= convert<i32>(loadFirst<N>(row + v * N, columns - v * N)) << (32 / kTerms * i);
      }
      KN_UNROLLED
      for (int v = 0; v < kPanelVectors; ++v) store(panel + word * kWidth + v * N, all[v] ^ flips);
    }
  };
  n == kWidth ? packColumns(kWidth) : packColumns(n);
}

}  // namespace kn::product
