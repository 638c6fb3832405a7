#pragma once

#include "codegen_templates/common/band_columns.h"
#include "codegen_templates/common/factorization_scratch.h"
#include "codegen_templates/cpu/routines/banded.h"
#include "codegen_templates/cpu/vector.h"

#define KN_INSTANTIATE_BANDED(T)     \
  KN_INSTANTIATE(choleskyBanded, T); \
  KN_INSTANTIATE(bandedTangent, T);  \
  KN_INSTANTIATE(bandedAdjoint, T);  \
  KN_INSTANTIATE(solveBanded, T)

namespace kn::band {

constexpr i64 kStepsPerPoll = 1024;

/// The columns of a band that are near the current one, in a ring. Each is contiguous and followed by zeros,
/// so it is handled in whole vectors. Its members do what those of `Stored` do.
template <class T>
struct Window {
  static constexpr int kRun = kLanes<T>;
  using Run = Vec<T, kRun>;
  T* diagonal;
  i64 pitch;
  i64 last;  ///< The ring's size is a power of two, and this is one less.

  [[gnu::always_inline]] T& operator()(i64 d, i64 j) const { return diagonal[(j & last) * pitch + d]; }
  [[gnu::always_inline]] Run load(i64 d, i64 j) const { return kn::load<kRun>(&(*this)(d, j)); }
  [[gnu::always_inline]] void store(i64 d, i64 j, Run run, i64 count) const {
    kn::store(&(*this)(d, j), keepFirst(run, count, T{0}));
  }
  [[gnu::always_inline]] Run loadSymmetric(i64 d, i64 j) const { return load(d, j); }
  [[gnu::always_inline]] void mirror(i64 j, i64 rows) const {
    KN_ROLLED
    for (i64 d = 1; d < rows; ++d) (*this)(-d, j + d) = (*this)(d, j);
  }
  [[gnu::always_inline]] void read(const T* stored, i64 n, Column column) const {
    KN_ROLLED
    for (i64 d = 0; d < column.width; ++d)
      (*this)(d, column.j) = d < column.rows ? stored[d * n + column.j] : 0;
  }
};

/// What `runInPlace` does, with each column copied to a window and back.
template <class Recurrence, class T>
KN_INLINE void runInWindow(Team team, i64 width, i64 n, const T* factor, const T* operand, T* result,
                           T* scratch) {
  const i64 used = minimum(width, n);
  const i64 row = (scratch::rowBytes(used, sizeof(T)) + kCacheLine) / static_cast<i64>(sizeof(T));
  const i64 columns = i64{1} << (64 - __builtin_clzll(used));
  __builtin_memset(scratch, 0, 3 * columns * row * sizeof(T));
  const Window<T> l = {scratch, row, columns - 1};
  const Window<T> x = {scratch + (columns + 1) * row, 2 * row, columns - 1};
  KN_ROLLED
  for (i64 step = 0; step < n && !isInterrupted(team, step, kStepsPerPoll / 16); ++step) {
    const i64 j = Recurrence::kRunsBackwards ? n - 1 - step : step;
    const Column column = {j, used, minimum(used, n - j)};
    if constexpr (Recurrence::kReadsFactor) l.read(factor, n, column);
    x.read(operand, n, column);
    Recurrence::step(Solo{}, l, x, column);
    result[j] = x(0, j) * Recurrence::kDiagonalWeight;
    KN_ROLLED
    for (i64 d = 1; d < width; ++d) result[d * n + j] = d < column.rows ? x(d, j) : 0;
  }
}

template <class Recurrence, class T>
KN_INLINE void runOnBands(Team team, i64 batch, i64 width, i64 n, const T* factor, const T* operand,
                          T* result, void* scratch) {
  const i64 used = minimum(width, n);
  parallelFor(teamFor(team, batch, n * (used * used + 64)), batch, [=](i64 i, int worker) {
    const i64 first = i * width * n;
    if (used >= kThresholds.minCopiedBand) {
      void* const own = static_cast<u8*>(scratch) + worker * scratch::bandWindowBytes(used, sizeof(T));
      runInWindow<Recurrence>(team, width, n, factor + first, operand + first, result + first,
                              static_cast<T*>(own));
    } else {
      runInPlace<Recurrence>(Solo{}, width, n, factor + first, operand + first, result + first,
                             [=](i64 step) { return isInterrupted(team, i * n + step, kStepsPerPoll); });
    }
  });
}

}  // namespace kn::band

namespace kn {
inline namespace KN_TARGET {

template <class T>
void choleskyBanded(Team team, i64 batch, i64 width, i64 n, const T* a, T* factor, void* scratch) {
  band::runOnBands<band::Factor>(team, batch, width, n, a, a, factor, scratch);
}

template <class T>
void bandedTangent(Team team, i64 batch, i64 width, i64 n, const T* factor, const T* b, T* x, void* scratch) {
  band::runOnBands<band::Tangent>(team, batch, width, n, factor, b, x, scratch);
}

template <class T>
void bandedAdjoint(Team team, i64 batch, i64 width, i64 n, const T* factor, const T* c, T* z, void* scratch) {
  band::runOnBands<band::Adjoint>(team, batch, width, n, factor, c, z, scratch);
}

template <class T>
void solveBanded(Team team, i64 batch, i64 width, i64 n, i64 k, bool lower, const T* factor, const T* b,
                 T* x) {
  constexpr int N = kLanes<T>;
  const i64 strips = ceilDiv(k, N);
  parallelFor(
      teamFor(team, batch * strips, n * (4 * width + 16)), batch * strips, [=](i64 task, int /*worker*/) {
        const T* const own = factor + task / strips * width * n;
        const i64 first = task / strips * n * k + task % strips * N;
        const i64 count = k - task % strips * N;
        KN_ROLLED
        for (i64 step = 0; step < n && !isInterrupted(team, task * n + step, band::kStepsPerPoll); ++step) {
          const i64 row = lower ? step : n - 1 - step;
          const i64 at = first + row * k;
          if (count == 1) {
            x[at] = band::solveRow(width, n, own, lower, row, b[at], [&](i64 i) { return x[first + i * k]; });
          } else {
            const auto solved = [&](i64 i) { return loadFirst<N>(x + first + i * k, count); };
            storeFirst(x + at, band::solveRow(width, n, own, lower, row, loadFirst<N>(b + at, count), solved),
                       count);
          }
        }
      });
}

}  // namespace KN_TARGET
}  // namespace kn
