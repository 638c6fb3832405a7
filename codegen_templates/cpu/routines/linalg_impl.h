#pragma once

#include "codegen_templates/cpu/routines/linalg.h"
#include "codegen_templates/cpu/routines/linalg_cholesky.h"
#include "codegen_templates/cpu/routines/linalg_lanes.h"
#include "codegen_templates/cpu/routines/linalg_lu.h"

// A batch of small matrices has one in each lane of a vector. A large problem is halved until it is small,
// which leaves nearly all the work to matrix products.

#define KN_INSTANTIATE_LINALG(T)      \
  KN_INSTANTIATE(cholesky, T);        \
  KN_INSTANTIATE(choleskyAdjoint, T); \
  KN_INSTANTIATE(solveTriangular, T); \
  KN_INSTANTIATE(lu, T)

namespace kn::linalg {

/// For systems of order n with k right sides.
template <class T, class F>
KN_INLINE void forEachSystem(Team team, i64 batch, i64 n, i64 k, void* scratch, F f) {
  forEachMatrix(team, batch, n, k, scratch, scratch::systemBytes(n, k, sizeof(T)),
                [&](i64 i, int /*worker*/, const Resources& with) { f(i, with); });
}

/// Lanes take a system whose matrix is dense, by rows or by columns, unless its right sides fill vectors
/// better.
template <class T>
KN_INLINE bool suitsLanes(i64 batch, i64 n, i64 k, Matrix<const T> a) {
  const bool isDense =
      n == 1 || (minimum(a.rowStride, a.columnStride) == 1 && a.rowStride + a.columnStride == n + 1);
  return suitsLanes(batch, n) && isDense && k < minimum(batch, 2 * kLanes<T>) && k <= kUnblockedOrder;
}

}  // namespace kn::linalg

namespace kn {
inline namespace KN_TARGET {

template <class T>
void cholesky(Team team, i64 batch, i64 n, const T* a, T* factor, void* scratch) {
  using namespace linalg;
  if (suitsLanes(batch, n)) {
    return forEachLaneGroup<T>(team, batch, n, 0, scratch, [=](auto group) {
      auto* const lanes = group.read(a, n * n, n * n);
      factorUnblocked(n, lanes, n);
      group.write(lanes, factor, n * n);
    });
  }
  forEachSystem<T>(team, batch, n, n, scratch, [=](i64 i, const Resources& with) {
    factorOne(with, n, a + i * n * n, factor + i * n * n);
  });
}

template <class T>
void choleskyAdjoint(Team team, i64 batch, i64 n, const T* factor, const T* c, T* z, void* scratch) {
  using namespace linalg;
  if (suitsLanes(batch, n)) {
    return forEachLaneGroup<T>(team, batch, n, n, scratch, [=](auto group) {
      auto* const lanes = group.read(c, n * n, n * n);
      adjointUnblocked(n, group.read(factor, n * n, n * n), lanes, n);
      group.write(lanes, z, n * n);
    });
  }
  forEachSystem<T>(team, batch, n, n, scratch, [=](i64 i, const Resources& with) {
    adjointOfOne(with, n, factor + i * n * n, c + i * n * n, z + i * n * n);
  });
}

template <class T>
void solveTriangular(Team team, i64 batch, i64 n, i64 k, Matrix<const T> a, i64 batchStride, bool lower,
                     const T* b, T* x, void* scratch) {
  using namespace linalg;
  if (n == 0 || k == 0) return;
  if (suitsLanes(batch, n, k, a)) {
    return forEachLaneGroup<T>(team, batch, n, k, scratch, [=](auto group) {
      using V = decltype(group)::V;
      Matrix<const V> triangle = {group.read(a.data, n * n, batchStride), a.rowStride, a.columnStride};
      V* const lanes = group.read(b, n * k, n * k);
      Matrix<V> solution = {lanes, k, 1};
      makeLower(n, lower, triangle, solution);
      substituteElements(n, k, triangle, Diagonal::Stored, solution);
      group.write(lanes, x, n * k);
    });
  }
  const i64 width = sliceWidth(k);
  const i64 slices = ceilDiv(k, width);
  forEachSystem<T>(team, batch * slices, n, width, scratch, [=](i64 task, const Resources& with) {
    const i64 matrix = task / slices;
    const i64 column = task % slices * width;
    const i64 columns = minimum(width, k - column);
    const i64 first = matrix * n * k + column;
    if (slices == 1) {
      copy(b + first, x + first, n * k);
    } else {
      KN_ROLLED
      for (i64 row = 0; row < n; ++row) copy(b + first + row * k, x + first + row * k, columns);
    }
    const Matrix<const T> triangle = Matrices<const T>{a, batchStride}[matrix];
    if (n <= kUnblockedOrder)
      return substitute<T>(n, columns, triangle, lower, Diagonal::Stored, {x + first, k, 1});
    solveInPlace<T>(with, n, columns, triangle, lower, Diagonal::Stored, {x + first, k, 1});
  });
}

template <class T>
void lu(Team team, i64 batch, i64 n, const T* a, T* factors, i64* rows, T* sign, void* scratch) {
  using namespace linalg;
  if (suitsLanes(batch, n)) {
    return forEachLaneGroup<T>(team, batch, n, 0, scratch, [=](auto group) {
      auto* const lanes = group.read(a, n * n, n * n);
      auto* const order = group.take(n);
      storeFirst(sign + group.first, eliminateInLanes(n, lanes, order), group.count);
      group.write(lanes, factors, n * n);
      KN_ROLLED
      for (i64 lane = 0; lane < group.count; ++lane) {
        KN_ROLLED
        for (i64 i = 0; i < n; ++i) rows[(group.first + lane) * n + i] = static_cast<i64>(order[i][lane]);
      }
    });
  }
  forEachSystem<T>(team, batch, n, n, scratch, [=](i64 i, const Resources& with) {
    Elimination<T> e = {n, {factors + i * n * n, n, 1}, rows + i * n, 1};
    copy(a + i * n * n, e.a.data, n * n);
    KN_ROLLED
    for (i64 row = 0; row < n; ++row) e.rows[row] = row;
    if (n <= kUnblockedOrder) {
      eliminatePanel(e, 0, n, with.scratch);
    } else {
      eliminate(with, e, 0, n);
    }
    sign[i] = e.sign;
  });
}

}  // namespace KN_TARGET
}  // namespace kn
