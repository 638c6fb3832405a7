#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <vector>

#include "codegen_templates/cpu/routines/cumulative.h"
#include "codegen_templates/cpu/routines/sort.h"
#include "tests/templates/support.h"

namespace kn::test {
namespace {

template <class T>
bool sortsStably(i64 rows, i64 n, std::vector<T> values) {
  Random random;
  const Fenced<T> x(rows * n);
  for (T& value : x) value = values[random.between(0, values.size() - 1)];
  Workers workers;
  const Fenced<u8> scratch(argsortScratchBytes<i64>(rows, n, 3));
  const Fenced<i64> order(rows * n);
  argsort(workers.team(3), rows, n, x.data(), order.data(), scratch.data());
  for (i64 first = 0; first < rows * n; first += n) {
    const auto rank = [&](i64 i) {
      const bool nan = std::isnan(x[first + i]);
      return std::tuple(nan, nan ? 0 : x[first + i], i);
    };
    std::vector<i64> expected(n);
    std::iota(expected.begin(), expected.end(), 0);
    std::sort(expected.begin(), expected.end(), [&](i64 a, i64 b) { return rank(a) < rank(b); });
    if (!std::equal(expected.begin(), expected.end(), &order[first])) return false;
  }
  return true;
}

TEMPLATE_TEST(Argsort, IsStableWithNanLast) {
  for (const i64 n : {0, 1, 2, 8, 9, 16, 33, 1000}) {
    for (const i64 rows : {0, 1, 2, 7}) {
      EXPECT_TRUE(sortsStably<f32>(
                      rows, n, {kNan<f32>, -kNan<f32>, kInf<f32>, -kInf<f32>, 0.0F, -0.0F, 1, -1, -2.5}) &&
                  sortsStably<i64>(rows, n, {INT64_MIN, INT64_MAX, INT64_MAX - 1, 0, -1, 5}))
          << rows << " " << n;
    }
  }
}

/// `draw(i)` gives the elements.
template <class T, class Draw>
bool selectsStably(i64 n, i64 k, Draw draw) {
  constexpr i64 kRows = 3;
  const Fenced<T> x(kRows * n);
  for (i64 i = 0; i < x.size(); ++i) x[i] = draw(i);
  Workers workers;
  const Fenced<u8> scratch(argTopKScratchBytes<i64>(kRows, n, k, 2));
  const Fenced<i64> places(kRows * k);
  argTopK(workers.team(2), kRows, n, k, x.data(), places.data(), scratch.data());
  for (i64 row = 0; row < kRows; ++row) {
    const auto rank = [&](i64 i) {
      const bool nan = std::isnan(x[row * n + i]);
      return std::tuple(nan, nan ? 0 : x[row * n + i], -i);
    };
    std::vector<i64> expected(n);
    std::iota(expected.begin(), expected.end(), 0);
    std::sort(expected.begin(), expected.end(), [&](i64 a, i64 b) { return rank(a) > rank(b); });
    if (!std::equal(expected.begin(), expected.begin() + k, &places[row * k])) return false;
  }
  return true;
}

TEMPLATE_TEST(ArgTopK, IsStableWithNanFirst) {
  Random random;
  const f32 special[] = {kNan<f32>, kInf<f32>, -kInf<f32>, 0.0F, -0.0F};
  const auto mostlyNumbers = [&](i64) {
    return random.between(0, 50) == 0 ? special[random.between(0, 4)] : f32(random.between(-90, 0));
  };
  for (const i64 k : {0, 1, 5, 40}) {
    for (const i64 spare : around({1, kThresholds.minSpareCandidates, 40, 2000})) {
      const i64 n = k + spare;
      EXPECT_TRUE(selectsStably<f32>(n, k, mostlyNumbers) &&
                  selectsStably<f32>(n, k, [&](i64) { return special[random.between(0, 4)]; }) &&
                  selectsStably<i64>(n, k, [](i64 i) { return INT64_MIN + i / 2; }) &&
                  selectsStably<i64>(n, k, [&](i64) { return i64(random.bits()); }))
          << n << " " << k;
    }
  }
}

template <class T>
bool accumulates(i64 n, i64 inner, bool reverse) {
  constexpr i64 kOuter = 3;
  Random random;
  Workers workers;
  const Fenced<T> x(kOuter * n * inner, random);
  const Fenced<T> sums(x.size());
  const Fenced<T> products(x.size());
  cumulativeSum(workers.team(2), kOuter, n, inner, reverse, x.data(), sums.data());
  cumulativeProduct(workers.team(2), kOuter, n, inner, reverse, x.data(), products.data());
  for (i64 i = 0; i < x.size(); ++i) {
    const bool isFirst = i / inner % n == (reverse ? n - 1 : 0);
    const i64 before = reverse ? i + inner : i - inner;
    if (sums[i] != (isFirst ? 0 : sums[before]) + x[i] ||
        products[i] != (isFirst ? 1 : products[before]) * x[i])
      return false;
  }
  return true;
}

TEMPLATE_TEST(Cumulative, RunsBothWays) {
  for (const i64 n : {0, 1, 500}) {
    for (const i64 inner : {0, 1, 5, 37}) {
      for (const bool reverse : {false, true}) {
        EXPECT_TRUE(accumulates<f32>(n, inner, reverse) && accumulates<i64>(n, inner, reverse))
            << n << " " << inner;
      }
    }
  }
}

TEMPLATE_TEST(Cumulative, LongF32SumsAreAccurate) {
  std::vector<f32> x(1'000'000, 0.1F);
  cumulativeSum(Team{}, 1, i64(x.size()), 1, false, x.data(), x.data());
  EXPECT_FLOAT_EQ(x.back(), 1e5F);
}

}  // namespace
}  // namespace kn::test
