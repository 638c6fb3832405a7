#pragma once

#include "codegen_templates/common/band_columns.h"
#include "codegen_templates/cuda/device/crews.h"

// The routines of the CPU's banded.h. A band that is at most `threadWidth` wide gets a thread, and a wider
// one a block. A solve has a thread for each right side.

namespace kn {

template <class Recurrence, class T>
KN_INLINE void runOnBands(Team team, i64 batch, i64 width, i64 n, const T* factor, const T* operand,
                          T* result, i64 threadWidth) {
  forEachMatrix(team, batch, width <= threadWidth, [&](auto crew, i64 i) {
    const i64 first = i * width * n;
    band::runInPlace<Recurrence>(crew, width, n, factor + first, operand + first, result + first,
                                 [](i64) { return false; });
  });
}

template <class T>
static void choleskyBanded(Team team, i64 batch, i64 width, i64 n, const T* a, T* factor, i64 threadWidth) {
  runOnBands<band::Factor>(team, batch, width, n, a, a, factor, threadWidth);
}

template <class T>
static void bandedTangent(Team team, i64 batch, i64 width, i64 n, const T* factor, const T* b, T* x,
                          i64 threadWidth) {
  runOnBands<band::Tangent>(team, batch, width, n, factor, b, x, threadWidth);
}

template <class T>
static void bandedAdjoint(Team team, i64 batch, i64 width, i64 n, const T* factor, const T* c, T* z,
                          i64 threadWidth) {
  runOnBands<band::Adjoint>(team, batch, width, n, factor, c, z, threadWidth);
}

template <class T>
static void solveBanded(Team team, i64 batch, i64 width, i64 n, i64 k, bool lower, const T* factor,
                        const T* b, T* x) {
  for (i64 task = team.thread(); task < batch * k; task += team.threads()) {
    const i64 first = task / k * n * k + task % k;
    for (i64 step = 0; step < n; ++step) {
      const i64 row = lower ? step : n - 1 - step;
      x[first + row * k] = band::solveRow(width, n, factor + task / k * width * n, lower, row,
                                          b[first + row * k], [&](i64 i) { return x[first + i * k]; });
    }
  }
}

}  // namespace kn
