#include "codegen_templates/cpu/routines/orthogonal.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "codegen_templates/common/factorization_scratch.h"
#include "codegen_templates/common/matrix.h"
#include "tests/templates/support.h"

namespace kn::test {
namespace {

using enum Factorization;
using Element = std::function<f64(i64 row, i64 column)>;

const std::vector<i64> kSizes = around({1, kThresholds.maxLaneOrder, kThresholds.reflectionsPerBlock, 65});

/// A batch with its factors, of which each matrix is `left diag(values) right`.
template <class T>
struct Factored {
  Factored(Factorization kind, i64 batch, i64 m, i64 n, const Element& element, int threads = 3)
      : kind(kind),
        batch(batch),
        m(m),
        n(n),
        k(std::min(m, n)),
        a(batch * m * n),
        left(batch * m * k),
        values(kind == Qr ? 0 : batch * k),
        right(kind == Eigh ? 0 : batch * k * n) {
    for (i64 i = 0; i < a.size(); ++i)
      a[i] = kind == Eigh && i % n > i / n % n ? kNan<T> : T(element(i / n, i % n));
    Workers workers;
    const Team team = workers.team(threads);
    const Fenced<u8> scratch(orthogonalScratchBytes<i64>(kind, batch, m, n, threads, sizeof(T)));
    if (kind == Qr) qr(team, batch, m, n, a.data(), left.data(), right.data(), scratch.data());
    if (kind == Eigh) eigh(team, batch, n, a.data(), values.data(), left.data(), scratch.data());
    if (kind == Svd)
      svd(team, batch, m, n, a.data(), left.data(), values.data(), right.data(), scratch.data());
  }

  Matrix<T> leftOf(i64 matrix) const { return {left.data() + matrix * m * k, k, 1}; }
  Matrix<T> rightOf(i64 matrix) const {
    return kind == Eigh ? leftOf(matrix).transposed() : Matrix<T>{right.data() + matrix * k * n, n, 1};
  }
  f64 tolerance() const {
    return (48 + 2 * std::min<i64>(std::max(m, n), 200)) * f64{std::numeric_limits<T>::epsilon()};
  }

  bool areOrthonormal(Matrix<T> columns, i64 length) const {
    for (i64 i = 0; i < k; ++i) {
      for (i64 j = 0; j <= i; ++j) {
        f64 dot = 0;
        for (i64 l = 0; l < length; ++l) dot += f64{columns(l, i)} * columns(l, j);
        if (!(std::abs(dot - f64(i == j)) <= tolerance())) return false;
      }
    }
    return true;
  }

  bool multipliesBack(i64 matrix) const {
    const Matrix<T> given = {a.data() + matrix * m * n, n, 1}, first = leftOf(matrix), last = rightOf(matrix);
    long double errors = 0, squares = 0;
    for (i64 i = 0; i < m; ++i) {
      for (i64 j = 0; j < (kind == Eigh ? i + 1 : n); ++j) {
        long double rest = given(i, j);
        squares += rest * rest;
        for (i64 l = 0; l < k; ++l)
          rest -= (kind == Qr ? 1.0L : values[matrix * k + l]) * first(i, l) * last(l, j);
        errors += rest * rest;
      }
    }
    return std::sqrt(errors) <= tolerance() * std::sqrt(squares);
  }

  /// Of the many factorizations, this is the promised one.
  bool isCanonical(i64 matrix) const {
    const Matrix<T> rows = rightOf(matrix);
    for (i64 i = 0; i < k; ++i) {
      i64 largest = 0;
      for (i64 j = 0; j < n; ++j) {
        if (kind == Qr && j < i && rows(i, j) != 0) return false;
        if (std::abs(rows(i, j)) > std::abs(rows(i, largest))) largest = j;
      }
      if (rows(i, kind == Qr ? i : largest) < 0) return false;
    }
    if (kind == Qr || k == 0) return true;
    const T* const own = values.data() + matrix * k;
    return kind == Eigh ? std::is_sorted(own, own + k)
                        : std::is_sorted(own, own + k, std::greater()) && own[k - 1] >= 0;
  }

  testing::AssertionResult isRight(i64 matrix) const {
    if (!multipliesBack(matrix)) return testing::AssertionFailure() << "the product differs";
    if (!areOrthonormal(leftOf(matrix), m) ||
        (kind == Svd && !areOrthonormal(rightOf(matrix).transposed(), n)))
      return testing::AssertionFailure() << "a factor is not orthonormal";
    return isCanonical(matrix) ? testing::AssertionSuccess()
                               : testing::AssertionFailure() << "it is not canonical";
  }

  Factorization kind;
  i64 batch, m, n, k;
  Fenced<T> a, left, values, right;
};

f64 noise(i64 row, i64 column) { return 0x1p-63 * f64(hash(row, column)); }

/// Checks the last matrix of a batch, by each factorization that takes its shape.
template <class T>
void expectFactors(i64 batch, i64 m, i64 n, const Element& element) {
  for (const Factorization kind : {Qr, Eigh, Svd}) {
    if (kind == Eigh && m != n) continue;
    EXPECT_TRUE(Factored<T>(kind, batch, m, n, element).isRight(batch - 1))
        << "kind " << int(kind) << " of " << m << " x " << n << " in " << sizeof(T) << " bytes";
  }
}

TEMPLATE_TEST(Orthogonal, FactorsEveryShape) {
  for (const i64 m : kSizes) {
    for (const i64 n : {i64{0}, i64{1}, i64{3}, kThresholds.maxLaneOrder + 1, i64{34}, m}) {
      expectFactors<f32>(2, m, n, noise);
      expectFactors<f64>(2, m, n, noise);
    }
  }
  expectFactors<f32>(1, 200'000, 3, noise);
  expectFactors<f64>(1, 3, 5000, noise);
}

TEMPLATE_TEST(Orthogonal, FactorsMatricesWithTiesZerosAndScales) {
  const std::pair<const char*, Element> matrices[] = {
      {"zeros", [](i64, i64) { return 0; }},
      {"ones", [](i64, i64) { return 1; }},
      {"identity", [](i64 i, i64 j) { return i == j; }},
      {"nearly the identity", [](i64 i, i64 j) { return f64(i == j) + 3e-16 * noise(i, j); }},
      {"shift", [](i64 i, i64 j) { return i == j + 1; }},
      {"shift the other way", [](i64 i, i64 j) { return i + 1 == j; }},
      {"rank two", [](i64 i, i64 j) { return noise(i, 0) * noise(j, 0) + noise(i, 1) * noise(j, 1); }},
      {"sparse", [](i64 i, i64 j) { return noise(i, j) > 0.8; }},
      {"Hilbert's", [](i64 i, i64 j) { return 1 / f64(1 + i + j); }},
      {"Wilkinson's", [](i64 i, i64 j) { return i == j ? std::abs(i - 10) : std::abs(i - j) == 1; }},
      {"graded", [](i64 i, i64 j) { return noise(i, j) * std::pow(0.01, i + j); }}};
  for (const auto& [name, element] : matrices) {
    SCOPED_TRACE(name);
    for (const auto& [m, n] : {std::pair(3, 3), {8, 8}, {7, 4}, {4, 7}, {21, 21}, {40, 11}, {11, 40}}) {
      expectFactors<f32>(1, m, n, element);
      expectFactors<f64>(1, m, n, element);
    }
  }
  for (const i64 n : {4, 12}) {
    for (const f64 scale : {1e-36, 1e37})
      expectFactors<f32>(1, n, n, [=](i64 i, i64 j) { return scale * noise(i, j); });
    for (const f64 scale : {1e-305, 1e307})
      expectFactors<f64>(1, n, n, [=](i64 i, i64 j) { return scale * noise(i, j); });
  }
}

TEMPLATE_TEST(Orthogonal, SpoilsOnlyTheMatrixThatIsNotFinite) {
  for (const Factorization kind : {Qr, Eigh, Svd}) {
    for (const i64 n : {3, 12}) {
      for (const f64 bad : {kNan<f64>, -kInf<f64>}) {
        const Factored<f64> all(kind, 3, n, n,
                                [=](i64 i, i64 j) { return i == 2 * n - 1 && j == 1 ? bad : noise(i, j); });
        EXPECT_TRUE(all.isRight(0) && all.isRight(2));
        for (const Fenced<f64>* result : {&all.left, &all.values, &all.right}) {
          const i64 size = result->size() / 3;
          EXPECT_TRUE(
              std::all_of(result->begin() + size, result->end() - size, [](f64 x) { return std::isnan(x); }));
        }
      }
    }
  }
}

TEMPLATE_TEST(Orthogonal, GivesTheSameBitsInAnyLane) {
  constexpr i64 kBatch = 37, kOrder = 5;
  for (const Factorization kind : {Qr, Eigh, Svd}) {
    const Factored<f32> all(kind, kBatch, kOrder, kOrder, noise);
    for (i64 matrix = 0; matrix < kBatch; ++matrix) {
      const Factored<f32> one(kind, 1, kOrder, kOrder,
                              [=](i64 i, i64 j) { return noise(matrix * kOrder + i, j); });
      EXPECT_TRUE(std::equal(one.left.begin(), one.left.end(), all.leftOf(matrix).data, same<f32>)) << matrix;
    }
  }
}

TEMPLATE_TEST(Orthogonal, GivesTheSameBitsOnAnyThreads) {
  for (const Factorization kind : {Qr, Eigh, Svd}) {
    for (const auto& [batch, n] : {std::pair(1, 400), {5, 40}, {300, 4}}) {
      const Factored<f64> alone(kind, batch, n, n, noise, 1), shared(kind, batch, n, n, noise, 3);
      EXPECT_TRUE(identical(alone.left, shared.left) && identical(alone.values, shared.values) &&
                  identical(alone.right, shared.right));
      EXPECT_TRUE(shared.areOrthonormal(shared.leftOf(batch - 1), n) && shared.isCanonical(batch - 1));
    }
  }
}

TEMPLATE_TEST(Orthogonal, StopsAtAnyPoll) {
  constexpr i64 kOrder = 40;
  Random random;
  const Fenced<f64> a(kOrder * kOrder);
  fillInexactly(a, random);
  const auto pollsLeftAfterStopAt = [&](i64 polls) {
    const Fenced<f64> u(a.size()), s(kOrder), vt(a.size());
    const Fenced<u8> scratch(orthogonalScratchBytes<i64>(Svd, 1, kOrder, kOrder, 1, sizeof(f64)));
    Workers workers;
    const Team team = workers.team(1);
    beginCall(*team.pool, [](void* left) { return --*static_cast<i64*>(left) <= 0; }, &polls);
    svd(team, 1, kOrder, kOrder, a.data(), u.data(), s.data(), vt.data(), scratch.data());
    return polls;
  };
  const i64 polls = 1000 - pollsLeftAfterStopAt(1000);
  EXPECT_GT(polls, 8);
  for (i64 stop = 1; stop <= polls; ++stop) EXPECT_EQ(pollsLeftAfterStopAt(stop), 0);
}

}  // namespace
}  // namespace kn::test
