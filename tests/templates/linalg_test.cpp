#include "codegen_templates/cpu/routines/linalg.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "tests/templates/support.h"

namespace kn::test {
namespace {

constexpr i64 kLeaf = kThresholds.leafOrder;
const std::vector<i64> kOrders = around({1, kLeaf, 4 * kLeaf, 8 * kLeaf, 16 * kLeaf, 200});
constexpr i64 kBatch = 2;

template <class T>
struct Problem {
  Problem(i64 n, i64 k) : a(kBatch * n * n), scratch(linalgScratchBytes<i64>(n, k, 3, sizeof(T))) {
    fillInexactly(a, random);
  }

  Random random;
  Workers workers;
  Fenced<T> a;
  Fenced<u8> scratch;
};

/// Whether left[n, n] right[n, k] is the target, up to rounding. Each is a function of a row and a column.
template <class T, class Left, class Right, class Target>
bool multipliesTo(i64 n, i64 k, Left left, Right right, Target target) {
  for (i64 i = 0; i < n; ++i) {
    for (i64 j = 0; j < k; ++j) {
      f64 sum = 0;
      f64 scale = 0;
      for (i64 l = 0; l < n; ++l) {
        const f64 term = f64(left(i, l)) * right(l, j);
        sum += term;
        scale += std::abs(term);
      }
      if (!(std::abs(sum - target(i, j)) <= 16 * scale * std::numeric_limits<T>::epsilon())) return false;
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

template <class T>
bool factorsByCholesky(i64 n) {
  Problem<T> p(n, n);
  for (i64 i = 0; i < kBatch; ++i) keepTriangle<T>(n, {&p.a[i * n * n], n, 1}, true);
  const Fenced<T> factor(p.a.size());
  cholesky(p.workers.team(3), kBatch, n, p.a.data(), factor.data(), p.scratch.data());
  const Matrix<T> a = {p.a.end() - n * n, n, 1};
  const Matrix<T> l = {factor.end() - n * n, n, 1};
  if (!multipliesTo<T>(n, n, l, l.transposed(),
                       [&](i64 i, i64 j) { return a(maximum(i, j), minimum(i, j)); }))
    return false;
  cholesky(Team{}, kBatch, n, p.a.data(), p.a.data(), p.scratch.data());
  return identical(p.a, factor) && (n < 2 || l(0, n - 1) == 0);
}

TEMPLATE_TEST(Linalg, Cholesky) {
  for (const i64 n : kOrders) EXPECT_TRUE(factorsByCholesky<f32>(n) && factorsByCholesky<f64>(n)) << n;
}

template <class T>
bool solves(i64 n, i64 k, bool lower, bool transposed) {
  Problem<T> p(n, k);
  const auto matrix = [&](i64 i) {
    return Matrix<T>{&p.a[i * n * n], transposed ? 1 : n, transposed ? n : 1};
  };
  for (i64 i = 0; i < kBatch; ++i) keepTriangle(n, matrix(i), lower);
  const Fenced<T> b(kBatch * n * k, p.random);
  const Fenced<T> x(b.size());
  solveTriangular<T>(p.workers.team(3), kBatch, n, k, matrix(0), n * n, lower, b.data(), x.data(),
                     p.scratch.data());
  const auto triangle = [a = matrix(kBatch - 1)](i64 i, i64 j) { return std::isnan(a(i, j)) ? 0 : a(i, j); };
  if (!multipliesTo<T>(n, k, triangle, Matrix<T>{x.end() - n * k, k, 1}, Matrix<T>{b.end() - n * k, k, 1}))
    return false;
  solveTriangular<T>(Team{}, kBatch, n, k, matrix(0), n * n, lower, b.data(), b.data(), p.scratch.data());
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
       around({kThresholds.solveColumns / 2, kThresholds.solveColumns, 2 * kThresholds.solveColumns}))
    EXPECT_TRUE(solves<f32>(19, k, true, false) && solves<f64>(19, k, false, true)) << k;
}

template <class T>
bool factorsByLu(i64 n) {
  Problem<T> p(n, n);
  const Fenced<T> factors(p.a.size());
  const Fenced<i64> allRows(kBatch * n);
  T signs[kBatch];
  lu(p.workers.team(3), kBatch, n, p.a.data(), factors.data(), allRows.data(), signs, p.scratch.data());
  const Matrix<T> a = {p.a.end() - n * n, n, 1};
  const Matrix<T> f = {factors.end() - n * n, n, 1};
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
  if (sign != signs[kBatch - 1] || !multipliesTo<T>(n, n, l, u, [&](i64 i, i64 j) { return a(rows[i], j); }))
    return false;
  lu(Team{}, kBatch, n, p.a.data(), p.a.data(), allRows.data(), signs, p.scratch.data());
  return identical(p.a, factors);
}

TEMPLATE_TEST(Linalg, Lu) {
  for (const i64 n : kOrders) EXPECT_TRUE(factorsByLu<f32>(n) && factorsByLu<f64>(n)) << n;
}

TEMPLATE_TEST(Linalg, BadMatricesGiveValues) {
  const Fenced<u8> scratch(linalgScratchBytes<i64>(2, 2, 1, sizeof(f64)));
  const f64 indefinite[] = {1, 2, 2, 1};
  const f64 singular[] = {0, 1, 0, 2};
  std::vector<f64> result(4);
  cholesky(Team{}, 1, 2, indefinite, result.data(), scratch.data());
  EXPECT_TRUE(std::isnan(result[3]));
  i64 rows[2];
  f64 sign = 0;
  lu(Team{}, 1, 2, singular, result.data(), rows, &sign, scratch.data());
  EXPECT_EQ(result, std::vector<f64>({0, 1, 0, 2}));
}

}  // namespace
}  // namespace kn::test
