#pragma once

#include "codegen_templates/common/householder.h"
#include "codegen_templates/common/orientation.h"

// `eigh` and `svd` of one matrix by Jacobi's method, in which rotations clear the elements off the diagonal a
// pair at a time. Each round takes disjoint pairs, which a GPU's threads can share and a CPU can overlap. It
// selects where others branch, and leaves a finished matrix exactly as it is, so lanes do not affect each
// other.

namespace kn::jacobi {

/// Convergence is quadratic, and takes about ten sweeps.
constexpr int kMostSweeps = 100;

/// In a matrix that is scaled to 1, anything smaller is dropped before its square can underflow.
template <class T>
constexpr T kNegligible = sizeof(T) == 4 ? 0x1p-60 : 0x1p-500;

template <class V>
struct Rotation {
  V cosine;
  V sine;

  [[gnu::always_inline]] void apply(V& first, V& second) const {
    const V old = first;
    first = fma(sine, second, cosine * old);
    second = fma(-sine, old, cosine * second);
  }
};

/// How a pair of rows turns, and the same pair of columns.
template <class V>
struct Turn {
  Rotation<V> left;
  Rotation<V> right;
};

/// In each round of a tournament between `n` indices, the two of one pair. They are equal for an index that
/// sits the round out.
struct Pair {
  i64 p;
  i64 q;
};

KN_INLINE i64 roundsOf(i64 n) { return (n - 1) | 1; }

KN_INLINE Pair pairOf(i64 n, i64 round, i64 number) {
  const i64 rounds = roundsOf(n);
  if (number == 0) return {round, rounds < n ? rounds : round};
  return {round + number - (round + number < rounds ? 0 : rounds),
          round - number + (round < number ? rounds : 0)};
}

/// Whether an element can be left beside its two on the diagonal. That spares small values their accuracy.
template <class V>
KN_INLINE auto isNegligible(V element, V first, V second) {
  using T = ElementOf<V>;
  return element * element <=
         fma(abs(first * second), V(kEpsilon<T> * kEpsilon<T>), V(kNegligible<T> * kNegligible<T>));
}

/// Makes the 2 x 2 block of a pair diagonal. A block that is not symmetric is first made so, by turning its
/// rows.
template <bool kIsSymmetric, class V>
KN_INLINE Turn<V> diagonalizePair(Matrix<V> a, Pair pair) {
  const i64 p = pair.p, q = pair.q;
  Rotation<V> symmetrizing = {V(1), V(0)};
  if (p == q) return {symmetrizing, symmetrizing};
  V first = a(p, p), above = a(p, q), below = a(q, p), second = a(q, q);
  if constexpr (!kIsSymmetric) {
    const V trace = first + second, skew = below - above;
    const auto stays = (isNegligible(above, first, second) && isNegligible(below, first, second)) ||
                       abs(skew) <= V(kNegligible<ElementOf<V>>);
    const V length = sqrt(fma(trace, trace, skew * skew));
    const V factor = (trace < V(0) ? V(-1) : V(1)) / length;
    symmetrizing = {stays ? V(1) : trace * factor, stays ? V(0) : skew * factor};
    symmetrizing.apply(first, below);
    symmetrizing.apply(above, second);
  }
  const V half = (first - second) * V(0.5);
  const V radius = sqrt(fma(half, half, above * above));
  const V tangent =
      isNegligible(above, first, second) ? V(0) : above / (half < V(0) ? half - radius : half + radius);
  const V cosine = V(1) / sqrt(fma(tangent, tangent, V(1)));
  a(p, p) = fma(tangent, above, first);
  a(q, q) = fma(-tangent, above, second);
  a(p, q) = a(q, p) = V(0);

  const Rotation<V> right = {cosine, tangent * cosine};
  if constexpr (kIsSymmetric) return {right, right};
  return {{fma(-right.sine, symmetrizing.sine, cosine * symmetrizing.cosine),
           fma(right.sine, symmetrizing.cosine, cosine * symmetrizing.sine)},
          right};
}

/// Turns the block where one pair of rows meets another pair of columns.
template <bool kIsSymmetric, class V>
KN_INLINE void turnBlock(Matrix<V> a, Pair rows, Pair columns, const Rotation<V>& left,
                         const Rotation<V>& right) {
  V pp = a(rows.p, columns.p), pq = a(rows.p, columns.q), qp = a(rows.q, columns.p),
    qq = a(rows.q, columns.q);
  left.apply(pp, qp);
  left.apply(pq, qq);
  right.apply(pp, pq);
  right.apply(qp, qq);
  const auto write = [&](Matrix<V> to) {
    to(rows.p, columns.p) = pp;
    to(rows.p, columns.q) = pq;
    to(rows.q, columns.p) = qp;
    to(rows.q, columns.q) = qq;
  };
  write(a);
  if constexpr (kIsSymmetric) write(a.transposed());
}

/// Makes a[n, n] diagonal, and keeps left a right^T as it is. A symmetric matrix has no `left` of its own.
template <bool kIsSymmetric, class Crew, class V>
KN_INLINE void diagonalize(Crew crew, i64 n, Matrix<V> a, Columns<V> left, Columns<V> right, Turn<V>* turns) {
  const i64 pairs = (n + 1) / 2;
  const auto isUnfinished = [&](i64 i, i64 j) {
    return i == j ? V(0) : isNegligible(a(i, j), a(i, i), a(j, j)) ? V(0) : V(1);
  };
  KN_ROLLED
  for (int sweep = 0; sweep < kMostSweeps && any(crew.largest(n, n, isUnfinished) != V(0)); ++sweep) {
    KN_ROLLED
    for (i64 round = 0; round < roundsOf(n); ++round) {
      const auto turnColumns = [&](Columns<V> x, Rotation<V> Turn<V>::* side) {
        crew.each(pairs, x.length, [&](i64 number, i64 row) {
          const Pair pair = pairOf(n, round, number);
          if (pair.p != pair.q) (turns[number].*side).apply(x.at(row, pair.p), x.at(row, pair.q));
        });
      };
      crew.each(pairs, [&](i64 number) {
        turns[number] = diagonalizePair<kIsSymmetric>(a, pairOf(n, round, number));
      });
      crew.each(pairs, pairs, [&](i64 i, i64 j) {
        if (kIsSymmetric ? j < i : j != i)
          turnBlock<kIsSymmetric>(a, pairOf(n, round, i), pairOf(n, round, j), turns[i].left, turns[j].right);
      });
      if constexpr (!kIsSymmetric) turnColumns(left, &Turn<V>::left);
      turnColumns(right, &Turn<V>::right);
    }
  }
}

/// Sorts values, and their columns with them, by exchanging neighbours. Equal values keep their order.
template <bool kAscends, class Crew, class V>
KN_INLINE void sort(Crew crew, i64 n, V* values, Columns<V> left, Columns<V> right) {
  KN_ROLLED
  for (i64 round = 0; round < n; ++round) {
    const auto exchange = [&](Columns<V> x) {
      crew.each((n - round % 2) / 2, x.length, [&](i64 number, i64 row) {
        const i64 p = 2 * number + round % 2;
        const auto swaps = kAscends ? values[p + 1] < values[p] : values[p] < values[p + 1];
        const V first = x.at(row, p), second = x.at(row, p + 1);
        x.at(row, p) = swaps ? second : first;
        x.at(row, p + 1) = swaps ? first : second;
      });
    };
    exchange(left);
    exchange(right);
    exchange({{values, 0, 1}, 1});
  }
}

/// A matrix that is not finite is taken as zero, and its results are poisoned at the end.
template <class V>
KN_INLINE V scaled(V element, const Scale<V>& scale) {
  return scale.poison == V(0) ? element * scale.inverse : V(0);
}

/// `eigh` of one dense matrix, with `jacobiElements` of scratch.
template <class Crew, class V>
static void eigh(Crew crew, i64 n, const V* a, V* w, V* v, V* scratch) {
  const auto given = [&](i64 i, i64 j) { return a[maximum(i, j) * n + minimum(i, j)]; };
  const Scale<V> scale = scaleFor(crew.largest(n, n, given));
  const Matrix<V> work = {scratch, n, 1};
  const Columns<V> vectors = {{v, n, 1}, n};
  crew.each(n, n, [&](i64 i, i64 j) {
    work(i, j) = scaled(given(i, j), scale);
    vectors.at(i, j) = i == j ? V(1) : V(0);
  });
  diagonalize<true, Crew, V>(crew, n, work, {}, vectors, reinterpret_cast<Turn<V>*>(scratch + n * n));
  crew.each(n, [&](i64 i) { w[i] = fma(work(i, i), scale.unit, scale.poison); });
  sort<true, Crew, V>(crew, n, w, {}, vectors);
  orient<Crew, V>(crew, n, vectors, {}, scale.poison);
}

/// `svd` likewise. A matrix that is not square is first reduced to the triangle of its QR factorization.
template <class Crew, class V>
static void svd(Crew crew, i64 m, i64 n, const V* a, V* u, V* s, V* vt, V* scratch) {
  const i64 k = minimum(m, n);
  const Columns<V> ofU = {{u, k, 1}, m}, ofV = {{vt, 1, n}, n};
  const Columns<V> left = m >= n ? ofU : ofV, right = m >= n ? ofV : ofU;
  const Matrix<const V> tall = {a, m >= n ? n : 1, m >= n ? 1 : n};
  const Scale<V> scale = scaleFor(crew.largest(left.length, k, tall));
  const Matrix<V> work = {scratch, k, 1}, start = m == n ? work : left.at;
  crew.each(left.length, k, [&](i64 i, i64 j) { start(i, j) = scaled(tall(i, j), scale); });
  if (m != n) householder::factorInPlace(crew, left.length, k, left.at, work);
  crew.each(k, k, [&](i64 i, i64 j) {
    right.at(i, j) = i == j ? V(1) : V(0);
    if (m == n) left.at(i, j) = right.at(i, j);
  });

  diagonalize<false>(crew, k, work, left, right, reinterpret_cast<Turn<V>*>(scratch + k * k));
  crew.each(k, k, [&](i64 i, i64 j) { right.at(i, j) *= work(j, j) < V(0) ? V(-1) : V(1); });
  crew.each(k, [&](i64 i) { s[i] = fma(abs(work(i, i)), scale.unit, scale.poison); });
  sort<false>(crew, k, s, left, right);
  orient(crew, k, ofV, ofU, scale.poison);
}

}  // namespace kn::jacobi
