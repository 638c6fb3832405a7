#pragma once

#include "codegen_templates/common/scratch_sizes.h"
#include "codegen_templates/cpu/routines/window_columns.h"

// The inner loops of a convolution: a strip of a few filters meets a block of patches, and each tile of their
// product is summed in registers. Vectors run along the pixels, so the filters are read as they are stored,
// one element at a time, and are never packed. The next strip's come from memory meanwhile.
//
// An image of 7 x 7 or 14 x 14 leaves a few pixels over, which would waste most of a vector. Each of those
// is summed along the filters instead, as a dot product.

namespace kn::strips {

constexpr int kRows = kVectorRegisters / 4;
constexpr int kTileVectors = 3;
static_assert(kRows <= kMaxStripFilters);

/// How many rows ahead of its use a patch is fetched. The first strip may find it in another core's cache.
constexpr i64 kPrefetchRows = 6;
constexpr i64 kFirstPrefetchRows = 24;

/// A matrix of [depth, pixel].
template <class T>
struct Patches {
  i64 depth;
  i64 pixels;
  const T* data;  ///< Rows are read in whole vectors.
  i64 rowStride;
  i64 loosePixels = 0;  ///< The last so many are summed as dot products,
  T* loose = nullptr;   ///< from a copy of [pixel, depth].
};

/// Rows of memory that are fetched while a strip runs: for each cache line of its depth, `step` elements of
/// each row.
template <class T>
struct Upcoming {
  const T* data;
  i64 rowStride;
  i64 step;
};

template <class T>
struct Strip {
  i64 rows;
  const T* filters;
  i64 filterStride;
  T* sums;
  i64 sumStride;
  bool adds = false;
  Upcoming<T> upcoming;
  const T* companion = nullptr;  ///< It is laid out as the sums are, and is fetched with them.
  bool isFirst = false;          ///< Of those that meet the patches. It makes the copy of the loose pixels.
};

template <class T>
constexpr i64 kMaxLoosePixels = maximum(kLanes<T> / 4, 1);

template <class T>
KN_INLINE i64 loosePixelsOf(i64 depth, i64 pixels) {
  const i64 rest = pixels % kLanes<T>;
  return pixels == 1 || (rest <= kLanes<T> / 4 && rest * kThresholds.depthPerLoosePixel <= depth) ? rest : 0;
}

template <class T>
KN_INLINE void copyLoosePixels(const Patches<T>& patches) {
  KN_ROLLED
  for (i64 i = 0; i < patches.loosePixels; ++i) {
    copyStrided(patches.loose + i * patches.depth, 1, patches.data + patches.pixels - patches.loosePixels + i,
                patches.rowStride, patches.depth);
  }
}

/// A low strip repeats its last row.
template <class T>
KN_INLINE void findRows(const Strip<T>& strip, const T** rows) {
  KN_UNROLLED
  for (int row = 0; row < kRows; ++row) {
    rows[row] = strip.filters + minimum(row, strip.rows - 1) * strip.filterStride;
    asm("" : "+r"(rows[row]));  // Or each step would find the rows by a chain of additions.
  }
}

template <int kHeight, class T>
KN_INLINE void prefetchColumn(const T* p, i64 rowStride) {
  KN_UNROLLED
  for (int row = 0; row < kHeight; ++row, p += rowStride) __builtin_prefetch(p, 0, 2);
}

template <class T, int kVectors>
[[gnu::noinline]] static void multiplyTile(const Strip<T>& strip, const Patches<T>& patches, i64 first,
                                           i64 lastLanes) {
  constexpr int N = kLanes<T>;
  constexpr int kLine = kCacheLine / sizeof(T);
  using V = Vec<T, N>;
  const T* rows[kRows];
  findRows(strip, rows);
  const i64 depth = patches.depth, rowStride = patches.rowStride, sumStride = strip.sumStride;
  T* to = strip.sums + first;
  KN_UNROLLED
  for (int i = kLine - 1; i < kVectors * N + kLine - 1; i += kLine) {
    KN_UNROLLED
    for (int row = 0; row < kRows; ++row) claim(to + row * sumStride + i);
    if (strip.companion != nullptr) prefetchColumn<kRows>(strip.companion + first + i, sumStride);
  }

  const i64 ahead = (strip.isFirst ? kFirstPrefetchRows : kPrefetchRows) * rowStride;
  V sums[kRows * kVectors] = {};
  const T* patch = patches.data + first;
  const T* upcoming = strip.upcoming.data;
  KN_ROLLED
  for (i64 k = 0; k < depth; upcoming += strip.upcoming.step) {
    if (first == 0) prefetchColumn<kRows>(upcoming, strip.upcoming.rowStride);
    const i64 end = minimum(k + kLine, depth);
    KN_ROLLED
    do {
      V terms[kVectors];
      KN_UNROLLED
      for (int i = 0; i < kVectors; ++i) {
        if (i * N % kLine == 0) __builtin_prefetch(patch + ahead + i * N);
        terms[i] = load<N>(patch + i * N);
      }
      KN_UNROLLED
      for (int i = 0; i < kRows * kVectors; ++i)
        sums[i] = fma(V(rows[i / kVectors][k]), terms[i % kVectors], sums[i]);
      patch += rowStride;
    } while (++k < end);
  }

  const i64 height = strip.rows;
  const bool adds = strip.adds;
  KN_UNROLLED
  for (int row = 0; row < kRows; ++row, to += sumStride) {
    if (row >= height) continue;
    KN_UNROLLED
    for (int i = 0; i < kVectors; ++i) {
      const V sum = sums[row * kVectors + i];
      // A load must wait for a masked store to finish, so whole vectors do without.
      if (i + 1 < kVectors || lastLanes == N) {
        store(to + i * N, adds ? V(load<N>(to + i * N) + sum) : sum);
      } else {
        storeFirst(to + i * N, adds ? V(loadFirst<N>(to + i * N, lastLanes) + sum) : sum, lastLanes);
      }
    }
  }
}

/// Adds up the lanes of each vector. Every round halves the vectors by adding their neighbouring lanes.
template <int kCount, class T, int N>
KN_INLINE void sumLanes(Vec<T, N>* vectors, T* totals) {
  KN_UNROLLED
  for (int round = 0; round < __builtin_ctz(N); ++round) {
    const int count = maximum(kCount >> round, 1);
    KN_UNROLLED
    for (int i = 0; i < kCount / 2; ++i) {
      if (2 * i >= count) continue;
      const Vec<T, N> a = vectors[2 * i], b = vectors[minimum(2 * i + 1, count - 1)];
      vectors[i] = pick<N, 0, 2>(a, b) + pick<N, 1, 2>(a, b);
    }
  }
  KN_UNROLLED
  for (int i = 0; i < kCount; ++i) totals[i] = vectors[i / N][i % N];
}

template <class T, int kPixels>
[[gnu::noinline]] static void multiplyLoose(const Strip<T>& strip, const Patches<T>& patches, i64 first) {
  constexpr int N = kLanes<T>;
  const T* rows[kRows];
  findRows(strip, rows);
  const i64 depth = patches.depth, whole = depth / N * N,
            pixel = patches.pixels - patches.loosePixels + first;
  const T* const patch = patches.loose + first * depth;
  Vec<T, N> sums[kPixels * kRows] = {};
  const auto addTerms = [&](auto loadAt) __attribute__((always_inline)) {
    Vec<T, N> terms[kPixels];
    KN_UNROLLED
    for (int i = 0; i < kPixels; ++i) terms[i] = loadAt(patch + i * depth);
    KN_UNROLLED
    for (int row = 0; row < kRows; ++row) {
      const Vec<T, N> weights = loadAt(rows[row]);
      KN_UNROLLED
      for (int i = 0; i < kPixels; ++i) sums[i * kRows + row] = fma(weights, terms[i], sums[i * kRows + row]);
    }
  };
  KN_ROLLED
  for (i64 k = 0; k < whole; k += N) {
    if (pixel == 0) prefetchColumn<kRows>(strip.upcoming.data + k, strip.upcoming.rowStride);
    addTerms([=](const T* p) { return load<N>(p + k); });
  }
  if (whole < depth) addTerms([=](const T* p) { return loadFirst<N>(p + whole, depth - whole); });

  T totals[kPixels * kRows];
  sumLanes<kPixels * kRows>(sums, totals);
  T* to = strip.sums + pixel;
  KN_UNROLLED
  for (int row = 0; row < kRows; ++row, to += strip.sumStride) {
    KN_UNROLLED
    for (int i = 0; i < kPixels; ++i)
      if (row < strip.rows) to[i] = strip.adds ? to[i] + totals[i * kRows + row] : totals[i * kRows + row];
  }
}

template <class T>
KN_INLINE void multiply(const Strip<T>& strip, const Patches<T>& patches) {
  constexpr int N = kLanes<T>;
  const i64 pixels = patches.pixels - patches.loosePixels;
  KN_ROLLED
  for (i64 first = 0; first < pixels;) {
    // Four vectors are faster as two and two than as three and one.
    const i64 left = ceilDiv(pixels - first, N), vectors = left == 4 ? 2 : minimum(left, kTileVectors);
    const auto tile = vectors == 3   ? multiplyTile<T, 3>
                      : vectors == 2 ? multiplyTile<T, 2>
                                     : multiplyTile<T, 1>;
    tile(strip, patches, first, minimum(pixels - first - (vectors - 1) * N, N));
    first += vectors * N;
  }
  if (strip.isFirst) copyLoosePixels(patches);
  KN_ROLLED
  for (i64 first = 0; first < patches.loosePixels; first += 2)
    (first + 1 < patches.loosePixels ? multiplyLoose<T, 2> : multiplyLoose<T, 1>)(strip, patches, first);
}

}  // namespace kn::strips
