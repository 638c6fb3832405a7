#pragma once

#include "codegen_templates/common/crew.h"
#include "codegen_templates/common/matrix.h"
#include "codegen_templates/common/scaling.h"

// The QR factorization of one matrix, a reflection at a time. A reflection is I - tau v v^T, where v[0] is 1.
// The rest of v is kept below the diagonal, and tau follows from it.

namespace kn::householder {

/// Replaces a column by v, with the only element that the reflection leaves of it on top.
template <class Crew, class V>
KN_INLINE void makeReflection(Crew crew, i64 rows, Matrix<V> column) {
  const Scale<V> scale = scaleFor(crew.largest(rows, 1, column));
  const V top = column(0, 0) * scale.inverse;
  const V size = sqrt(crew.sum(rows, [&](i64 i) {
    const V scaled = column(i, 0) * scale.inverse;
    return scaled * scaled;
  }));
  const V length = top < V(0) ? -size : size;
  const V factor = V(1) / (size == V(0) ? V(1) : top + length);
  crew.each(rows, [&](i64 i) {
    column(i, 0) = i == 0 ? -length * scale.unit : column(i, 0) * scale.inverse * factor;
  });
}

/// Applies the reflection in the first column of `x` to the `columns` after it. Gives its tau.
template <class Crew, class V>
KN_INLINE V reflectRest(Crew crew, i64 rows, i64 columns, Matrix<V> x) {
  using Sum = typename Crew::template Sum<V>;
  const V tau = V(2) / (V(1) + crew.sum(rows - 1, [&](i64 i) { return x(i + 1, 0) * x(i + 1, 0); }));
  crew.each(columns, [&](i64 j) {
    Sum dot = x(0, j + 1);
    KN_ROLLED
    for (i64 i = 1; i < rows; ++i) dot = fma(Sum(x(i, 0)), Sum(x(i, j + 1)), dot);
    const V scaled = tau * V(dot);
    x(0, j + 1) -= scaled;
    KN_ROLLED
    for (i64 i = 1; i < rows; ++i) x(i, j + 1) = fma(-x(i, 0), scaled, x(i, j + 1));
  });
  return tau;
}

/// Starts with a[m, n] in whichever factor has its shape, or in `q` if both have. The reflections are turned
/// into q where they lie.
template <class Crew, class V>
static void factorInPlace(Crew crew, i64 m, i64 n, Matrix<V> q, Matrix<V> r) {
  const i64 k = minimum(m, n);
  const Matrix<V> work = m >= n ? q : r;
  KN_ROLLED
  for (i64 j = 0; j < k; ++j) {
    makeReflection(crew, m - j, work.from(j, j));
    reflectRest(crew, m - j, n - j - 1, work.from(j, j));
  }
  crew.each(k, k, [&](i64 i, i64 j) {
    const V element = work(i, j);
    q(i, j) = j < i ? element : V(0);
    r(i, j) = j < i ? V(0) : element;
  });
  KN_ROLLED
  for (i64 j = k - 1; j >= 0; --j) {
    const V sign = r(j, j) > V(0) ? V(1) : V(-1);
    const V tau = reflectRest(crew, m - j, k - j - 1, q.from(j, j));
    crew.each(m - j, [&](i64 i) { q(j + i, j) = sign * (i == 0 ? V(1) - tau : -tau * q(j + i, j)); });
    crew.each(n - j, [&](i64 column) { r(j, j + column) *= sign; });
  }
}

/// `qr` of one dense matrix.
template <class Crew, class V>
KN_INLINE void qr(Crew crew, i64 m, i64 n, const V* a, V* q, V* r) {
  const i64 k = minimum(m, n);
  const V poison = crew.largest(m * n, 1, [&](i64 i, i64) { return a[i]; }) * V(0);
  V* const work = m >= n ? q : r;
  crew.each(m * n, [&](i64 i) { work[i] = a[i]; });
  factorInPlace<Crew, V>(crew, m, n, {q, k, 1}, {r, n, 1});
  crew.each(m * k, [&](i64 i) { q[i] += poison; });
  crew.each(k * n, [&](i64 i) { r[i] += poison; });
}

}  // namespace kn::householder
