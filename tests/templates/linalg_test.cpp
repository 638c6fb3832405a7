#include "codegen_templates/cpu/routines/linalg.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "codegen_templates/cpu/vector.h"
#include "tests/templates/support.h"

namespace kn::test {
namespace {

constexpr i64 kLeaf = kThresholds.leafOrder;
constexpr i64 kUnblocked = kThresholds.maxUnblockedOrder;
const std::vector<i64> kOrders =
    around({1, 4, kLeaf, kThresholds.maxPairedOrder, 2 * kLeaf, kUnblocked, 8 * kLeaf, 16 * kLeaf, 200});

/// Small matrices come in a batch that fills the lanes of two vectors, and some of a third.
template <class T>
struct Problem {
  Problem(i64 n, i64 k)
      : n(n),
        batch(n <= kUnblocked + 1 ? 2 * kLanes<T> + 3 : 2),
        a(batch * n * n),
        scratch(linalgScratchBytes<i64>(batch, n, k, 3, sizeof(T))),
        scratchOfOne(linalgScratchBytes<i64>(1, n, k, 3, sizeof(T))) {
    fillInexactly(a, random);
  }

  /// Where matrix `i` of a batch starts.
  T* at(const Fenced<T>& matrices, i64 i) const { return matrices.data() + i * (matrices.size() / batch); }
  Matrix<T> last(const Fenced<T>& matrices) const { return {at(matrices, batch - 1), n, 1}; }
  /// For the matrices one by one: every other has a team to itself.
  Team teamOf(i64 i) { return i % 2 == 0 ? Team{} : workers.team(3); }

  i64 n;
  i64 batch;
  Random random;
  Workers workers;
  Fenced<T> a;
  Fenced<u8> scratch;
  Fenced<u8> scratchOfOne;
};

/// Whether left[n, n] right[n, k] is the target, up to rounding. Each is a function of a row and a column.
template <class T, class Left, class Right, class Target>
bool multipliesTo(i64 n, i64 k, Left left, Right right, Target target, bool onlyLower = false) {
  for (i64 i = 0; i < n; ++i) {
    for (i64 j = 0; j < (onlyLower ? i + 1 : k); ++j) {
      f64 sum = 0;
      f64 scale = 0;
      for (i64 l = 0; l < n; ++l) {
        const f64 term = f64(left(i, l)) * right(l, j);
        sum += term;
        scale += std::abs(term);
      }
      if (!(std::abs(sum - target(i, j)) <= (16 + std::sqrt(n)) * scale * std::numeric_limits<T>::epsilon()))
        return false;
    }
  }
  return true;
}

/// Makes one triangle well conditioned, and the other poisonous.
template <class T>
void keepTriangle(i64 n, Matrix<T> a, bool lower) {
  for (i64 i = 0; i < n; ++i) {
    a(i, i) = T(n + 1);
    for (i64 j = 0; j < i; ++j) (lower ? a(j, i) : a(i, j)) = kNan<T>;
  }
}

// Each routine runs on a batch, and then in place on each matrix alone, which must give the same bits.

template <class T>
bool factorsByCholesky(i64 n) {
  Problem<T> p(n, 0);
  for (i64 i = 0; i < p.batch; ++i) keepTriangle<T>(n, {p.at(p.a, i), n, 1}, true);
  const Fenced<T> factor(p.a.size());
  cholesky(p.workers.team(3), p.batch, n, p.a.data(), factor.data(), p.scratch.data());
  const Matrix<T> a = p.last(p.a), l = p.last(factor);
  if (!multipliesTo<T>(n, n, l, l.transposed(),
                       [&](i64 i, i64 j) { return a(maximum(i, j), minimum(i, j)); }))
    return false;
  for (i64 i = 0; i < p.batch; ++i)
    cholesky(p.teamOf(i), 1, n, p.at(p.a, i), p.at(p.a, i), p.scratchOfOne.data());
  return identical(p.a, factor) && (n < 2 || l(0, n - 1) == 0);
}

TEMPLATE_TEST(Linalg, Cholesky) {
  for (const i64 n : kOrders) EXPECT_TRUE(factorsByCholesky<f32>(n) && factorsByCholesky<f64>(n)) << n;
}

template <class T>
bool findsAdjoint(i64 n) {
  Problem<T> p(n, n);
  const Fenced<T> c(p.a.size()), adjoint(c.size());
  fillInexactly(c, p.random);
  for (i64 i = 0; i < p.batch; ++i) {
    for (const Fenced<T>* operand : {&std::as_const(p.a), &c})
      keepTriangle<T>(n, {p.at(*operand, i), n, 1}, true);
  }
  choleskyAdjoint(p.workers.team(3), p.batch, n, p.a.data(), c.data(), adjoint.data(), p.scratch.data());
  const Matrix<T> z = p.last(adjoint);
  const auto l = [&](i64 i, i64 j) { return i < j ? 0 : p.last(p.a)(i, j); };
  if (!multipliesTo<T>(n, n, z, l, p.last(c), true) ||
      !multipliesTo<T>(n, n, z.transposed(), l, p.last(c), true))
    return false;
  for (i64 i = 0; i < p.batch; ++i)
    choleskyAdjoint(p.teamOf(i), 1, n, p.at(p.a, i), p.at(c, i), p.at(c, i), p.scratchOfOne.data());
  return identical(c, adjoint);
}

TEMPLATE_TEST(Linalg, CholeskyAdjoint) {
  for (const i64 n : kOrders) EXPECT_TRUE(findsAdjoint<f32>(n) && findsAdjoint<f64>(n)) << n;
}

TEMPLATE_TEST(Linalg, CholeskyAndItsAdjointInSeveralSlices) {
  constexpr i64 kOrder = 2 * kThresholds.solveColumns + 35;
  EXPECT_TRUE(factorsByCholesky<f32>(kOrder) && findsAdjoint<f64>(kOrder));
}

/// With `isShared`, the whole batch has one matrix.
template <class T>
bool solves(i64 n, i64 k, bool lower, bool transposed, bool isShared = false) {
  Problem<T> p(n, k);
  const Matrices<T> a = {{p.a.data(), transposed ? 1 : n, transposed ? n : 1}, isShared ? 0 : n * n};
  for (i64 i = 0; i < p.batch; ++i) keepTriangle(n, a[i], lower);
  const Fenced<T> b(p.batch * n * k, p.random);
  const Fenced<T> x(b.size());
  solveTriangular<T>(p.workers.team(3), p.batch, n, k, a.first, a.stride, lower, b.data(), x.data(),
                     p.scratch.data());
  const auto triangle = [last = a[p.batch - 1]](i64 i, i64 j) {
    return std::isnan(last(i, j)) ? 0 : last(i, j);
  };
  if (!multipliesTo<T>(n, k, triangle, Matrix<T>{x.end() - n * k, k, 1}, Matrix<T>{b.end() - n * k, k, 1}))
    return false;
  for (i64 i = 0; i < p.batch; ++i)
    solveTriangular<T>(p.teamOf(i), 1, n, k, a[i], 0, lower, p.at(b, i), p.at(b, i), p.scratchOfOne.data());
  return identical(b, x);
}

TEMPLATE_TEST(Linalg, SolveTriangular) {
  for (const i64 n : kOrders) {
    for (const i64 k : {0, 1, 3, 17, 150}) {
      for (const bool lower : {false, true}) {
        EXPECT_TRUE(solves<f32>(n, k, lower, k % 2 == 0) && solves<f64>(n, k, lower, k % 2 != 0))
            << n << " " << k << " " << lower;
      }
    }
  }
}

TEMPLATE_TEST(Linalg, SolveTriangularCutsManyRightSides) {
  for (const i64 k :
       around({kThresholds.solveColumns / 4, kThresholds.solveColumns, 2 * kThresholds.solveColumns}))
    EXPECT_TRUE(solves<f32>(19, k, true, false) && solves<f64>(37, k, false, true)) << k;
}

TEMPLATE_TEST(Linalg, SolveTriangularLeavesLanesWhenRightSidesFillVectors) {
  for (const i64 k : around({2 * kLanes<f64>, 2 * kLanes<f32>})) {
    for (const bool isShared : {false, true})
      EXPECT_TRUE(solves<f32>(5, k, true, true, isShared) && solves<f64>(5, k, false, false, isShared)) << k;
  }
}

template <class T>
bool factorsByLu(i64 n) {
  Problem<T> p(n, 0);
  const Fenced<T> factors(p.a.size()), signs(p.batch), ownSigns(p.batch);
  const Fenced<i64> allRows(p.batch * n), ownRows(p.batch * n);
  // Whole numbers make ties between pivots, and zero pivots.
  for (i64 i = 0; i < n * n; ++i) p.a[i] = T(p.random.between(-1, 1));
  lu(p.workers.team(3), p.batch, n, p.a.data(), factors.data(), allRows.data(), signs.data(),
     p.scratch.data());
  const Matrix<T> a = p.last(p.a), f = p.last(factors);
  const i64* rows = allRows.end() - n;
  T sign = 1;
  for (i64 i = 0; i < n; ++i) {
    for (i64 j = 0; j < i; ++j) {
      if (std::abs(f(i, j)) > 1 || rows[i] == rows[j]) return false;
      if (rows[j] > rows[i]) sign = -sign;
    }
  }
  const auto l = [&](i64 i, i64 j) { return j < i ? f(i, j) : T(i == j); };
  const auto u = [&](i64 i, i64 j) { return j < i ? 0 : f(i, j); };
  if (sign != signs[p.batch - 1] || !multipliesTo<T>(n, n, l, u, [&](i64 i, i64 j) { return a(rows[i], j); }))
    return false;
  for (i64 i = 0; i < p.batch; ++i)
    lu(p.teamOf(i), 1, n, p.at(p.a, i), p.at(p.a, i), &ownRows[i * n], &ownSigns[i], p.scratchOfOne.data());
  return identical(p.a, factors) && identical(allRows, ownRows) && identical(signs, ownSigns);
}

TEMPLATE_TEST(Linalg, Lu) {
  for (const i64 n : kOrders) EXPECT_TRUE(factorsByLu<f32>(n) && factorsByLu<f64>(n)) << n;
}

TEMPLATE_TEST(Linalg, BadMatricesGiveValuesAndSpoilNoOthers) {
  for (const i64 batch : {1, 3}) {
    const Fenced<u8> scratch(linalgScratchBytes<i64>(batch, 2, 0, 1, sizeof(f64)));
    const f64 indefinite[] = {1, 2, 2, 1, 1, 1, 1, 1, 4, 2, 2, 10};
    const f64 singular[] = {0, 1, 0, 2, kNan<f64>, 1, 3, 2, 1, 1, kNan<f64>, 2};
    std::vector<f64> result(12);
    cholesky(Team{}, batch, 2, indefinite, result.data(), scratch.data());
    EXPECT_TRUE(std::isnan(result[3]));
    EXPECT_TRUE(batch == 1 || (std::isnan(result[7]) && result[11] == 3));
    std::vector<i64> rows = {0, 1, 0, 1, 0, 1};
    f64 signs[3];
    lu(Team{}, batch, 2, singular, result.data(), rows.data(), signs, scratch.data());
    EXPECT_TRUE(std::equal(singular, singular + 4, result.begin()));
    EXPECT_EQ(rows, std::vector<i64>({0, 1, 0, 1, 0, 1}));
  }
}

TEMPLATE_TEST(Linalg, LuOfNansStillPermutesTheRows) {
  constexpr i64 kOrder = kUnblocked + 5;
  const Fenced<f32> a(kOrder * kOrder), factors(a.size());
  const Fenced<u8> scratch(linalgScratchBytes<i64>(1, kOrder, 0, 1, sizeof(f32)));
  const Fenced<i64> rows(kOrder);
  f32 sign = 0;
  lu(Team{}, 1, kOrder, a.data(), factors.data(), rows.data(), &sign, scratch.data());
  for (i64 i = 0; i < kOrder; ++i) EXPECT_EQ(rows[i], i);
}

}  // namespace
}  // namespace kn::test
