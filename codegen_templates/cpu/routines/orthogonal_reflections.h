#pragma once

#include "codegen_templates/cpu/routines/orthogonal_rows.h"

// Householder's reflections of a large matrix, and the triangular, tridiagonal and bidiagonal forms that they
// give it. A reflection is I - tau v v^T with tau = 2 / v^T v. Each v is a padded row: zeros, a 1, and the
// rest.

namespace kn::linalg {

constexpr i64 kReflectionsPerBlock = kThresholds.reflectionsPerBlock;
constexpr i64 kReflectionsPerPoll = 8;

template <class T>
struct Reflection {
  T tau;
  T image;  ///< The only element that it leaves of the vector that it was made for.
};

/// Replaces a row by the v that clears all of a span but its first element.
template <class T>
[[gnu::noinline]] static Reflection<T> makeReflection(T* x, Span span) {
  constexpr int N = kLanes<T>;
  const auto multiplyBy = [=](T factor) {
    forEachVector<T>(span, [=](i64 i) { store(x + i, load<N>(x + i) * factor); });
  };
  fill<T>(x, span.begin, 0);
  const Scale<T> scale = scaleFor(largestOf(x + span.begin, span.end - span.begin));
  multiplyBy(scale.inverse);
  const T size = sqrt(dot(span, x, x));
  const T length = x[span.begin] < 0 ? -size : size;
  if (size != 0) multiplyBy(1 / (x[span.begin] + length));
  x[span.begin] = 1;
  return {2 / dot(span, x, x), -length * scale.unit};
}

/// `multiply`, for a result that is stored by rows or by columns.
template <class T>
[[gnu::noinline]] static void multiplyInto(const Resources& with, const Product<T>& p) {
  const Product<T> flipped = {p.n, p.m, p.k, p.b.transposed(), p.a.transposed(), p.c.transposed(), p.write};
  multiply<T>(with.team, p.c.columnStride == 1 ? p : flipped, with.scratch, with.packingBytes);
}

/// Reflections in the rows of `v`, of which row j starts at column j. They stand for their product Q.
template <class T>
struct Reflections {
  Matrix<const T> v;
  i64 count;
  i64 length;

  [[gnu::always_inline]] Reflections part(i64 begin, i64 end) const {
    return {v.from(begin, begin), minimum(end, count) - begin, length - begin};
  }
};

/// Applies blocks of reflections as products. A block is I - V^T S^-1 V, where S is the upper triangle of V
/// V^T with its diagonal halved: the compact WY form.
template <class T>
struct BlockReflector {
  const Resources& with;
  Matrix<T> gram;
  Matrix<T> solved;
  T* overlaps;

  /// For reflections of at most this length, and at most k of them, or of the columns that they are applied
  /// to.
  [[gnu::always_inline]] BlockReflector(const Resources& with, Arena& arena, i64 length, i64 k)
      : with(with),
        gram(arena.matrix<T>(minimum(k, kReflectionsPerBlock), minimum(k, kReflectionsPerBlock))),
        solved(arena.matrix<T>(minimum(k, kReflectionsPerBlock), length)),
        overlaps(arena.take<T>(minimum(k, kReflectionsPerBlock) * oddLines(k, sizeof(T)))) {}
};

/// c = Q c, or Q^T c, for one block.
template <class T>
[[gnu::noinline]] static void applyBlock(const BlockReflector<T>& by, Reflections<T> q, bool transposed,
                                         i64 columns, Matrix<T> c) {
  multiplyInto<T>(by.with, {q.count, q.count, q.length, q.v, q.v.transposed(), by.gram, Write::Set});
  KN_ROLLED
  for (i64 i = 0; i < q.count; ++i) {
    by.gram(i, i) /= 2;
    copy(&q.v(i, 0), &by.solved(i, 0), q.length);
  }
  solveInPlace<T>(by.with, q.count, q.length, by.gram, transposed, Diagonal::Stored, by.solved);
  const Matrix<T> overlaps = c.columnStride == 1 ? Matrix<T>{by.overlaps, oddLines(columns, sizeof(T)), 1}
                                                 : Matrix<T>{by.overlaps, 1, q.count};
  multiplyInto<T>(by.with, {q.count, columns, q.length, by.solved, c, overlaps, Write::Set});
  multiplyInto<T>(by.with, {q.length, columns, q.count, q.v.transposed(), overlaps, c, Write::Subtract});
}

enum class Start : u8 { Dense, Diagonal };

/// c = Q c. The later reflections leave the earlier columns of a diagonal matrix alone.
template <class T>
static void applyReflections(const BlockReflector<T>& by, Reflections<T> q, i64 columns, Matrix<T> c,
                             Start start) {
  KN_ROLLED
  for (i64 block = ceilDiv(q.count, kReflectionsPerBlock) - 1; block >= 0 && !isInterrupted(by.with.team);
       --block) {
    const i64 first = block * kReflectionsPerBlock;
    const i64 skipped = start == Start::Diagonal ? first : 0;
    applyBlock(by, q.part(first, first + kReflectionsPerBlock), false, columns - skipped,
               c.from(first, skipped));
  }
}

/// Turns columns `begin` to `end` of a tall matrix into reflections, and writes their part of r's upper
/// triangle. The columns are the rows of `x`, and have met all earlier reflections.
template <class T>
static void triangularize(const BlockReflector<T>& by, Matrix<T> x, i64 length, i64 begin, i64 end,
                          Matrix<T> r) {
  KN_ROLLED
  while (end - begin > kLeafOrder && !isInterrupted(by.with.team)) {
    const i64 middle = begin + minimum(firstHalf(end - begin), kReflectionsPerBlock);
    triangularize(by, x, length, begin, middle, r);
    applyBlock(by, Reflections<T>{x, end, length}.part(begin, middle), true, end - middle,
               x.from(middle, begin).transposed());
    begin = middle;
  }
  if (end - begin > kLeafOrder) return;
  KN_ROLLED
  for (i64 j = begin; j < end; ++j) {
    T* const v = &x(j, 0);
    const Span span = {j, length};
    copyStrided(&r(0, j), r.rowStride, v, 1, j);
    const auto [tau, image] = makeReflection(v, span);
    r(j, j) = image;
    KN_ROLLED
    for (i64 i = j + 1; i < end; ++i) subtractMultiple(span, tau * dot(span, v, &x(i, 0)), v, &x(i, 0));
  }
}

/// A diagonal and the line above it. The iterations on them are in f64 for any dtype.
struct TwoDiagonals {
  f64* main;
  f64* upper;
};

/// Makes a symmetric a[n, n] tridiagonal, and leaves the reflections in its rows, from column 1 on.
///
/// A reflection changes `a` by -(v w^T + w v^T), where w follows from a v. One pass over the rows both makes
/// that change and multiplies by the next v.
template <class T>
static void tridiagonalize(Team team, Arena& arena, i64 n, Matrix<T> a, TwoDiagonals result) {
  constexpr int N = kLanes<T>;
  T* w = arena.matrix<T>(1, n).data;
  T* nextW = arena.matrix<T>(1, n).data;
  const T* v = w;
  KN_ROLLED
  for (i64 j = 0; j < n && !isInterrupted(team, j, kReflectionsPerPoll); ++j) {
    // The products are rounded apart, which keeps the matrix exactly symmetric.
    const auto changeOf = [&a, v, w](i64 row) {
      return [x = &a(row, 0), v, w, ownV = v[row], ownW = w[row]](i64 i) {
        const Vec<T, N> changed = load<N>(x + i) - (ownV * load<N>(w + i) + ownW * load<N>(v + i));
        store(x + i, changed);
        return changed;
      };
    };
    forEachVector<T>({j, n}, changeOf(j));
    result.main[j] = a(j, j);
    if (j == n - 1) break;
    const Span rest = {j + 1, n};
    T* const nextV = &a(j, 0);
    const Reflection<T> reflection = makeReflection(nextV, rest);
    result.upper[j] = reflection.image;
    fill<T>(nextW, j + 1, 0);
    shareRows<T>(team, rest, rest,
                 [&](i64 row) { nextW[row] = reflection.tau * dotOver(rest, changeOf(row), nextV); });
    subtractMultiple(rest, reflection.tau / 2 * dot(rest, nextW, nextV), nextV, nextW);
    v = nextV;
    T* const spare = w;
    w = nextW;
    nextW = spare;
  }
}

/// Makes a[n, n] upper bidiagonal. The reflections of its columns go to the rows of `left`, which start as
/// zeros. Those of its rows stay there, from column 1 on.
template <class T>
static void bidiagonalize(const Resources& with, Arena& arena, i64 n, Matrix<T> a, Matrix<T> left,
                          TwoDiagonals result) {
  constexpr int N = kLanes<T>;
  T* const y = arena.matrix<T>(1, n).data;
  copyStrided<T>(left.data, 1, a.data, a.rowStride, n);
  KN_ROLLED
  for (i64 j = 0; j < n && !isInterrupted(with.team, j, kReflectionsPerPoll); ++j) {
    T* const v = &left(j, 0);
    const Reflection<T> ofColumn = makeReflection(v, {j, n});
    result.main[j] = ofColumn.image;
    if (j == n - 1) break;
    const Span rest = {j + 1, n};
    const i64 first = rest.begin & -N;
    multiplyInto<T>(
        with,
        {1, roundUp(n, N) - first, n - j, {v + j, 0, 1}, a.from(j, first), {y + first, 0, 1}, Write::Set});

    T* const u = &a(j, 0);
    subtractMultiple(rest, ofColumn.tau, y, u);
    const Reflection<T> ofRow = makeReflection(u, rest);
    result.upper[j] = ofRow.image;
    shareRows<T>(with.team, rest, rest, [&](i64 row) {
      T* const x = &a(row, 0);
      const auto reflected = [x, y, weight = splat<N>(-ofColumn.tau * v[row])](i64 i) {
        const Vec<T, N> changed = fma(weight, load<N>(y + i), load<N>(x + i));
        store(x + i, changed);
        return changed;
      };
      subtractMultiple(rest, ofRow.tau * dotOver(rest, reflected, u), u, x);
      left(j + 1, row) = x[j + 1];
    });
  }
}

}  // namespace kn::linalg
