#include <algorithm>
#include <cmath>
#include <vector>

#include "codegen_templates/cpu/routines/cumulative.h"
#include "tests/templates/support.h"

namespace kn::test {
namespace {

template <class T>
bool accumulates(i64 outer, i64 n, i64 inner, bool reverse) {
  Random random;
  Workers workers;
  const Fenced<T> x(outer * n * inner, random);
  const Fenced<T> sums(x.size());
  const Fenced<T> products(x.size());
  cumulativeSum(workers.team(2), outer, n, inner, reverse, x.data(), sums.data());
  cumulativeProduct(workers.team(2), outer, n, inner, reverse, x.data(), products.data());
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
      for (const i64 outer : {1, 3, 4, 9}) {
        for (const bool reverse : {false, true}) {
          EXPECT_TRUE(accumulates<f32>(outer, n, inner, reverse) &&
                      accumulates<i64>(outer, n, inner, reverse))
              << outer << " " << n << " " << inner;
        }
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
