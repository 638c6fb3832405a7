// Sorts, running sums and reductions of rows that are too long for one block.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "tests/cuda/grid_fixture.h"

namespace kiln {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

std::string sortsOf(const char* dtype) {
  return fmt::format(R"(dim B, N
    export fn f(x: {0}[B, N], y: {0}[B, N], z: {0}[B, N], dim K) -> (order, sorted, top) {{
      values, top = top_k(z, K)
      return argsort(x), sort(y), top
    }})",
                     dtype);
}

class GpuLongRows : public GridFixture {
 protected:
  /// Of `sortsOf`, against the standard library.
  template <class T>
  static void checkSorts(const Model& model, const std::vector<T>& x, int64_t rows, int64_t k) {
    const int64_t n = std::ssize(x) / rows;
    SCOPED_TRACE(fmt::format("{} rows of {}, top {}", rows, n, k));
    std::vector<int64_t> order(x.size()), top(rows * k), expectedOrder, expectedTop;
    std::vector<T> sorted(x.size()), expectedSorted;
    ASSERT_EQ(
        model.call({rows, n, k}, {x.data(), x.data(), x.data()}, {order.data(), sorted.data(), top.data()}),
        KILN_OK)
        << model.error();
    for (int64_t row = 0; row < rows; ++row) {
      const auto isLess = [&](int64_t i, int64_t j) {
        const T a = x[row * n + i], b = x[row * n + j];
        return a < b || (!std::isnan(a) && std::isnan(b));
      };
      std::vector<int64_t> rising(n);
      std::iota(rising.begin(), rising.end(), 0);
      std::vector<int64_t> falling = rising;
      std::ranges::stable_sort(rising, isLess);
      std::ranges::stable_sort(falling, [&](int64_t i, int64_t j) { return isLess(j, i); });
      expectedOrder.insert(expectedOrder.end(), rising.begin(), rising.end());
      expectedTop.insert(expectedTop.end(), falling.begin(), falling.begin() + k);
      for (const int64_t place : rising) expectedSorted.push_back(x[row * n + place]);
    }
    EXPECT_EQ(order, expectedOrder);
    EXPECT_EQ(top, expectedTop);
    EXPECT_TRUE(
        std::ranges::equal(std::as_bytes(std::span(sorted)), std::as_bytes(std::span(expectedSorted))));
  }

  template <class T>
  std::vector<T> drawFrom(const std::vector<T>& choices, size_t count) {
    std::vector<T> drawn;
    for (const size_t choice : draw<size_t>(count, 0, std::ssize(choices))) drawn.push_back(choices[choice]);
    return drawn;
  }

  /// For an entry that gives the running sums along the middle axis, from both ends.
  void checkRunningSums(const Model& model, int64_t outer, int64_t n, int64_t inner) {
    SCOPED_TRACE(fmt::format("{} x {} x {}", outer, n, inner));
    const auto x = draw<float>(outer * n * inner, -9, 10);
    std::vector<float> forward = x, backward = x, y(x.size()), g(x.size());
    for (int64_t i = 0, last = std::ssize(x) - 1; i <= last; ++i) {
      if (i / inner % n == 0) continue;
      forward[i] += forward[i - inner];
      backward[last - i] += backward[last - i + inner];
    }
    ASSERT_EQ(model.call({outer, n, inner}, {x.data(), x.data()}, {y.data(), g.data()}), KILN_OK)
        << model.error();
    EXPECT_EQ(y, forward);
    EXPECT_EQ(g, backward);
  }

  static std::string entry(const std::string& shape, const std::string& result) {
    return fmt::format("dim B, N\nexport fn f(x: f32[{}]) -> (y) {{ return {} }}", shape, result);
  }
};

TEST_F(GpuLongRows, AreSortedAroundTheSizeOfATile) {
  const Model model(buildForGpus(sortsOf("f32")));
  for (const int64_t n : {1, 9, 10, 100, 2304, 2305, 4609})
    checkSorts(model, draw<float>(2 * n, -500, 500), 2, (n + 6) / 7);
  checkSorts(model, draw<float>(300 * 5, -3, 3), 300, 5);
  checkSorts(model, std::vector<float>(), 3, 0);
}

TEST_F(GpuLongRows, OfFloatsAreSortedByAllTheirBits) {
  const Model model(buildWithSmallPieces(sortsOf("f64")));
  constexpr double kInfinity = std::numeric_limits<double>::infinity(),
                   kNan = std::numeric_limits<double>::quiet_NaN();
  std::vector<double> choices = {0.0, kInfinity, kNan, 5e-324, 1e-323, std::numeric_limits<double>::max(),
                                 0.1};
  for (int i = -3; i < 600; i += i < 3 ? 1 : 85) choices.push_back(1 + i * 0x1p-52);
  for (size_t i = 0, count = choices.size(); i < count; ++i) choices.push_back(-choices[i]);
  for (const int64_t n : {20, 21, 40, 41, 81, 170}) {
    for (const int64_t k : {int64_t{0}, int64_t{3}, n / 2 + 5, n})
      checkSorts(model, drawFrom(choices, 2 * n), 2, k);
  }
}

TEST_F(GpuLongRows, OfIntegersAreSortedByAllTheirBits) {
  std::vector<int64_t> choices = {INT64_MIN, INT64_MIN + 1, INT64_MAX - 1, INT64_MAX};
  for (const int64_t near : {int64_t{0}, int64_t{1} << 46, int64_t{1} << 53, int64_t{1} << 60}) {
    for (int i = -2; i <= 2; ++i) choices.insert(choices.end(), {near + i, i - near});
  }
  checkSorts(Model(buildWithSmallPieces(sortsOf("i64"))), drawFrom(choices, 300), 1, 30);
}

TEST_F(GpuLongRows, HaveRunningSumsInParts) {
  constexpr const char* kText = R"(dim A, N, C
    export fn f(x: f32[A, N, C], w: f32[A, N, C]) -> (y, g) {
      y = cumsum(x, 1)
      return y, grad(sum(y * w), x)
    })";
  const Model usual(buildForGpus(kText));
  for (const int64_t n : {0, 256, 257, 8192, 8193}) checkRunningSums(usual, 2, n, 1);
  checkRunningSums(usual, 1, 300, 35);
  const Model shrunk(buildWithSmallPieces(kText));
  for (const int64_t inner : {1, 3, 32, 33}) checkRunningSums(shrunk, 2, 70, inner);
}

TEST_F(GpuLongRows, AreReducedAtAnyWidth) {
  const Model model(buildForGpus(R"(dim B, N
    export fn f(x: f64[B, N]) -> (y, rows, columns) { return softmax(x), sum(x, 1), sum(x, 0) })"));
  for (const auto& [b, n] : {std::pair{300, 1},
                             {300, 3},
                             {70, 4},
                             {64, 5},
                             {65, 5},
                             {9, 63},
                             {9, 64},
                             {3, 2047},
                             {3, 2048},
                             {2, 4096},
                             {2, 4097},
                             {2, 16384},
                             {2, 16385},
                             {5000, 2},
                             {0, 20000}}) {
    SCOPED_TRACE(fmt::format("{} x {}", b, n));
    const auto x = draw<double>(b * n, -5, 5);
    std::vector<double> y(x.size()), rows(b), columns(n), softmax(x.size()), totals(b), ofRows(b),
        ofColumns(n);
    for (int i = 0; i < b * n; ++i) {
      totals[i / n] += std::exp(x[i]);
      ofRows[i / n] += x[i];
      ofColumns[i % n] += x[i];
    }
    for (int i = 0; i < b * n; ++i) softmax[i] = std::exp(x[i]) / totals[i / n];
    ASSERT_EQ(model.call({b, n}, {x.data()}, {y.data(), rows.data(), columns.data()}), KILN_OK)
        << model.error();
    EXPECT_THAT(y, Pointwise(DoubleNear(1e-12), softmax));
    EXPECT_EQ(rows, ofRows);
    EXPECT_EQ(columns, ofColumns);
  }
}

TEST_F(GpuLongRows, FillTheGpuAndShortOnesAreOneLaunch) {
  for (const char* result :
       {"sort(x)", "argsort(x)", "top_k(x, 10)[1]", "cumsum(x, 1)", "sum(x, 1)", "softmax(x)"}) {
    const runtime::Library library = buildForGpus(entry("B, N", result));
    for (const int64_t rows : {1, 8, 50}) {
      const GpuLog log = dryRun(library, {{"B", rows}, {"N", kMillion / rows}});
      EXPECT_GE(log.launches().front().blocks, kMultiprocessors) << result << log;
      EXPECT_LE(log.launches().size(), 10) << result << log;
    }
    EXPECT_EQ(dryRun(library, {{"B", 8}, {"N", 2000}}).launches().size(), 1) << result;
  }
}

TEST_F(GpuLongRows, FillTheGpuAlongLeadingAxesToo) {
  for (const char* result : {"sum(x, 0)", "x[:, 0] @ x", "cumsum(x, 0)"}) {
    const runtime::Library library = buildForGpus(entry("N, B", result));
    for (const int64_t columns : {2, 20, 500}) {
      const GpuLog log = dryRun(library, {{"B", columns}, {"N", 2 * kMillion / columns}});
      EXPECT_GE(log.launches().front().blocks, kMultiprocessors) << result << log;
    }
    EXPECT_EQ(dryRun(library, {{"B", 50'000}, {"N", 8}}).launches().size(), 1) << result;
  }
}

}  // namespace
}  // namespace kiln
