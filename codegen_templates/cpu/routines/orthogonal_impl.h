#pragma once

#include "codegen_templates/common/factorization_scratch.h"
#include "codegen_templates/common/jacobi.h"
#include "codegen_templates/cpu/routines/orthogonal.h"
#include "codegen_templates/cpu/routines/orthogonal_rotations.h"

// Small matrices go through the methods that a GPU uses, one in each lane of a vector. Large ones are reduced
// by reflections, and then iterated on. The method follows from the order alone, since two methods may choose
// different vectors for tied values.

#define KN_INSTANTIATE_ORTHOGONAL(T) \
  KN_INSTANTIATE(qr, T);             \
  KN_INSTANTIATE(eigh, T);           \
  KN_INSTANTIATE(svd, T)

namespace kn::linalg {

constexpr i64 kLaneOrder = kThresholds.maxLaneOrder;

/// A batch of results, with so many elements for each matrix.
template <class T>
struct Results {
  T* data;
  i64 size;

  [[gnu::always_inline]] T* of(i64 matrix) const { return data + matrix * size; }
};

/// A call of any of the routines.
template <class T>
struct Factoring {
  Factorization kind;
  i64 batch;
  i64 m;
  i64 n;
  const T* a;
  Results<T> results[3];
};

/// Factors one vector's worth of matrices. Spare lanes hold zeros.
template <class T>
[[gnu::noinline]] static void factorInLanes(const Factoring<T>& job, i64 first) {
  constexpr int N = kLanes<T>;
  using V = Vec<T, N>;
  V a[kLaneOrder * kLaneOrder], results[3][kLaneOrder * kLaneOrder], scratch[jacobiElements(kLaneOrder)];
  const i64 count = minimum(job.batch - first, N), size = job.m * job.n;
  KN_ROLLED
  for (i64 i = 0; i < size; ++i) a[i] = loadStrided<N>(job.a + first * size + i, size, count);
  switch (job.kind) {
    case Factorization::Qr: householder::qr(Solo{}, job.m, job.n, a, results[0], results[1]); break;
    case Factorization::Eigh: jacobi::eigh(Solo{}, job.n, a, results[0], results[1], scratch); break;
    case Factorization::Svd:
      jacobi::svd(Solo{}, job.m, job.n, a, results[0], results[1], results[2], scratch);
      break;
  }
  KN_ROLLED
  for (int result = 0; result < 3; ++result) {
    const Results<T> to = job.results[result];
    KN_ROLLED
    for (i64 i = 0; i < to.size; ++i) storeStrided(to.of(first) + i, to.size, results[result][i], count);
  }
}

// Each of the three below gives false if it has no answer.

/// Only the first k columns are reflected. The rest of a wide r is a product.
template <class T>
static bool qrOfLarge(const Resources& with, Arena arena, i64 m, i64 n, const T* given, T* qData, T* rData) {
  if (scaleFor(largestOf(given, m * n)).poison != 0) return false;
  const i64 k = minimum(m, n);
  const Matrix<const T> a = {given, n, 1};
  const Matrix<T> q = {qData, k, 1}, r = {rData, n, 1}, columns = arena.matrix<T>(k, m);
  const BlockReflector<T> reflector(with, arena, m, k);
  copyScaled<T>(m, k, a, 1, columns.transposed());
  fill<T>(rData, k * n, 0);
  triangularize(reflector, columns, m, 0, k, r);
  fill<T>(qData, m * k, 0);
  KN_ROLLED
  for (i64 i = 0; i < k; ++i) {
    const T sign = q(i, i) = r(i, i) > 0 ? 1 : -1;
    KN_ROLLED
    for (i64 j = i; j < k; ++j) r(i, j) = fma(r(i, j), sign, T{0});
  }
  applyReflections<T>(reflector, {columns, k, m}, k, q, Start::Diagonal);
  if (k < n) multiplyInto<T>(with, {k, n - k, m, q.transposed(), a.from(0, k), r.from(0, k), Write::Set});
  return true;
}

KN_INLINE TwoDiagonals takeDiagonals(Arena& arena, i64 n) {
  const Matrix<f64> both = arena.matrix<f64>(2, n);
  return {&both(0, 0), &both(1, 0)};
}

/// The places of values in the order of their keys. Equal ones keep theirs.
template <class Key>
KN_INLINE const i64* sortedPlaces(Arena& arena, i64 n, Key key) {
  i64* const order = arena.take<i64>(n);
  KN_ROLLED
  for (i64 i = 0; i < n; ++i) {
    i64 place = i;
    KN_ROLLED
    for (; place > 0 && key(i) < key(order[place - 1]); --place) order[place] = order[place - 1];
    order[place] = i;
  }
  return order;
}

template <class T>
[[gnu::noinline]] static void copyVectors(const Basis<T>& basis, const i64* order, Matrix<T> columns) {
  forEachInBands(basis.n, basis.n, [&](i64 i, i64 j) { columns(i, j) = basis(order[j], i); });
}

template <class T>
static bool eighOfLarge(const Resources& with, Arena arena, i64 n, const T* a, T* w, T* v) {
  T largest = 0;
  KN_ROLLED
  for (i64 i = 0; i < n; ++i) largest = maximum(largest, largestOf(a + i * n, i + 1));
  const Scale<T> scale = scaleFor(largest);
  if (scale.poison != 0) return false;
  const Matrix<T> work = arena.matrix<T>(n, n), vectors = {v, n, 1};
  forEachInBands(n, n,
                 [&](i64 i, i64 j) { work(i, j) = a[maximum(i, j) * n + minimum(i, j)] * scale.inverse; });

  const TwoDiagonals reduced = takeDiagonals(arena, n);
  tridiagonalize(with.team, arena, n, work, reduced);
  Basis<T> basis(arena, n);
  if (!diagonalizeTridiagonal(with.team, n, reduced, basis)) return false;

  const i64* const order = sortedPlaces(arena, n, [&](i64 i) { return reduced.main[i]; });
  KN_ROLLED
  for (i64 i = 0; i < n; ++i) w[i] = static_cast<T>(reduced.main[order[i]] * scale.unit + 0);
  copyVectors(basis, order, vectors);
  applyReflections<T>({with, arena, n, n}, {work.from(0, 1), n - 1, n - 1}, n, vectors.from(1, 0),
                      Start::Dense);
  orient<Solo, T>({}, n, {vectors, n}, {}, 0);
  return true;
}

/// A wide matrix is taken as its transpose, and a tall one is first reduced to the triangle of its QR
/// factorization.
template <class T>
static bool svdOfLarge(const Resources& with, Arena arena, i64 m, i64 n, const T* a, T* u, T* s, T* vt) {
  const Scale<T> scale = scaleFor(largestOf(a, m * n));
  if (scale.poison != 0) return false;
  const i64 k = minimum(m, n), length = maximum(m, n);
  const Columns<T> ofU = {{u, k, 1}, m}, ofV = {{vt, 1, n}, n};
  const Matrix<T> left = (m >= n ? ofU : ofV).at, right = (m >= n ? ofV : ofU).at;
  const BlockReflector<T> reflector(with, arena, length, k);
  const Matrix<T> square = arena.matrix<T>(k, k), leftReflections = arena.matrix<T>(k, k);
  const Matrix<T> columns = arena.matrix<T>(m == n ? 0 : k, length);
  copyScaled<T>(m, n, {a, n, 1}, scale.inverse, m == n ? square : m > n ? columns.transposed() : columns);
  if (m != n) triangularize(reflector, columns, length, 0, k, square);

  const TwoDiagonals reduced = takeDiagonals(arena, k);
  bidiagonalize(with, arena, k, square, leftReflections, reduced);
  Basis<T> leftBasis(arena, k), rightBasis(arena, k);
  if (!diagonalizeBidiagonal(with.team, k, reduced, leftBasis, rightBasis)) return false;

  const i64* const order = sortedPlaces(arena, k, [&](i64 i) { return -abs(reduced.main[i]); });
  if (m != n) fill<T>(left.data, length * k, 0);
  copyVectors(leftBasis, order, left);
  copyVectors(rightBasis, order, right);
  KN_ROLLED
  for (i64 i = 0; i < k; ++i) s[i] = static_cast<T>(abs(reduced.main[order[i]]) * scale.unit);
  forEachInBands(k, k, [&](i64 i, i64 j) { right(i, j) *= reduced.main[order[j]] < 0 ? -1 : 1; });
  applyReflections<T>(reflector, {leftReflections, k, k}, k, left, Start::Dense);
  if (m != n) applyReflections<T>(reflector, {columns, k, length}, k, left, Start::Dense);
  applyReflections<T>(reflector, {square.from(0, 1), k - 1, k - 1}, k, right.from(1, 0), Start::Dense);
  orient<Solo, T>({}, k, ofV, ofU, 0);
  return true;
}

template <class T>
KN_INLINE bool factorLarge(const Factoring<T>& job, i64 matrix, const Resources& with, Arena arena) {
  const T* const a = job.a + matrix * job.m * job.n;
  const auto result = [&](int number) { return job.results[number].of(matrix); };
  if (job.kind == Factorization::Qr) return qrOfLarge(with, arena, job.m, job.n, a, result(0), result(1));
  if (job.kind == Factorization::Eigh) return eighOfLarge(with, arena, job.n, a, result(0), result(1));
  return svdOfLarge(with, arena, job.m, job.n, a, result(0), result(1), result(2));
}

template <class T>
[[gnu::noinline]] static void factorAll(Team team, const Factoring<T>& job, void* scratch) {
  const i64 k = minimum(job.m, job.n), length = maximum(job.m, job.n);
  if (k == 0) return;
  if (length <= kLaneOrder) {
    const i64 groups = ceilDiv(job.batch, kLanes<T>);
    const i64 work = length * k * (k + 8) * (job.kind == Factorization::Qr ? 2 : 12);
    parallelFor(teamFor(team, groups, work), groups, [&](i64 group, int /*worker*/) {
      if (!isInterrupted(team, group, kMatricesPerPoll)) factorInLanes(job, group * kLanes<T>);
    });
    return;
  }
  const i64 packingBytes = scratch::packingBytes(k, length, length, sizeof(T));
  const i64 matrixBytes = scratch::orthogonalMatrixBytes(job.kind, length, k, sizeof(T));
  u8* const arenas = static_cast<u8*>(scratch) + team.workers * packingBytes;
  forEachMatrix(team, job.batch, length, k, scratch, packingBytes,
                [&](i64 i, int worker, const Resources& with) {
                  if (factorLarge(job, i, with, {arenas + worker * matrixBytes})) return;
                  for (const Results<T>& result : job.results)
                    fill<T>(result.of(i), result.size, __builtin_nanf(""));
                });
}

}  // namespace kn::linalg

namespace kn {
inline namespace KN_TARGET {

template <class T>
void qr(Team team, i64 batch, i64 m, i64 n, const T* a, T* q, T* r, void* scratch) {
  const i64 k = minimum(m, n);
  linalg::factorAll<T>(team, {Factorization::Qr, batch, m, n, a, {{q, m * k}, {r, k * n}}}, scratch);
}

template <class T>
void eigh(Team team, i64 batch, i64 n, const T* a, T* w, T* v, void* scratch) {
  linalg::factorAll<T>(team, {Factorization::Eigh, batch, n, n, a, {{w, n}, {v, n * n}}}, scratch);
}

template <class T>
void svd(Team team, i64 batch, i64 m, i64 n, const T* a, T* u, T* s, T* vt, void* scratch) {
  const i64 k = minimum(m, n);
  linalg::factorAll<T>(team, {Factorization::Svd, batch, m, n, a, {{u, m * k}, {s, k}, {vt, k * n}}},
                       scratch);
}

}  // namespace KN_TARGET
}  // namespace kn
