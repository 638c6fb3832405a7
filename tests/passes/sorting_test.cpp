#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "compiler/ir/walk.h"
#include "tests/passes/program.h"

namespace kiln::testing {
namespace {

using ir::Op;

struct Counts {
  int selections = 0;
  int argsorts = 0;
  int sorts = 0;
  bool operator==(const Counts&) const = default;
};

struct SortCase {
  const char* statements;
  Counts left;
};

constexpr SortCase kSortCases[] = {
    {"y = sort(x)[:, :3]", {.selections = 1}},
    {"y = flip(sort(x)[:, -3:], 1)", {.selections = 1}},
    {"y = argsort(x)[:, ::-1][:, :3]", {.selections = 1}},
    {"y = argsort(x)[:, -2:-7:-2]", {.selections = 1}},
    {"y = argsort(-x)[:, 1:3]", {.selections = 1}},
    {"y = argsort(-x, 0)[-3:]", {.selections = 1}},
    {"y = -sort(-x, 0)[:2]", {.selections = 1}},
    {"y = argsort(-k)[:2]", {.selections = 1}},
    {"y = sort(k > 0)[-2:]", {.selections = 1}},
    {"y = sort(x, 0)[-2]", {.selections = 1}},
    {"y = sort(x)[1][-1]", {.selections = 1}},
    {"y = argsort(x)[:, -K:]", {.selections = 1}},
    {"y = flip(argsort(x), 1)[:, :K]", {.selections = 1}},
    {"y = sort(x)[:, K]", {.selections = 1}},
    {"y = x[argsort(x[0])][-2:]", {.selections = 1}},
    {"y = (flip(sort(x), 1) * x + arange(N))[:, :2]", {.selections = 1}},
    {"y = (sort(x) - sort(x.T))[:, :2]", {.selections = 2}},
    {"s = argsort(x); y = concatenate([s[:, :1], s[:, 2:4], s[:, -2:]], 1)", {.selections = 2}},
    {"y = grad(sum(sort(x)[:, -3:] * arange(3)), x)", {.selections = 1}},
    {"v = -x; y = grad(sum(sort(v)[:, :3] * arange(3)), v)", {.selections = 1}},
    {"for row in x { collect y = argsort(row)[-2] }", {.selections = 1}},

    {"y = sort(x)", {.sorts = 1}},
    {"y = sort(x, 0)", {.sorts = 1}},
    {"y = sort(x[:1], 1)", {.sorts = 1}},
    {"y = sort(x)[:, N // 2]", {.sorts = 1}},
    {"s = sort(x); y = s[:, 1:] - s[:, :-1]", {.sorts = 1}},
    {"s = sort(x); y = s[:, :2] + max(s)", {.sorts = 1}},
    {"s = sort(x); y = (s + flip(s, 1))[:, :2]", {.sorts = 1}},
    {"y = cumsum(sort(x), 1)[:, -1]", {.sorts = 1}},
    {"y = take_along_axis(x.T, argsort(x), 1)", {.argsorts = 1}},
    {"y = take_along_axis(x, argsort(x), 0)", {.argsorts = 1}},
    {"s = sort(x); y = grad(sum(s[:, :2] * s[:, :2]), s)", {.sorts = 1}},
    {"y = grad(sum(sort(x) * arange(N)), x)", {.argsorts = 1}},
};

/// Tells the zeros apart, and takes all NaNs alike.
std::vector<std::string> spelled(const Numbers& numbers) {
  std::vector<std::string> texts;
  for (const double number : numbers) texts.push_back(std::isnan(number) ? "nan" : fmt::format("{}", number));
  return texts;
}

TEST(Sorting, IsNarrowedToWhatIsReadWithTheSameResults) {
  const Numbers elements{NAN, -INFINITY, INFINITY, 0.0, -0.0, 1, 1, -2};
  std::minstd_rand random;
  for (const auto& [statements, left] : kSortCases) {
    SCOPED_TRACE(statements);
    const std::string text = fmt::format(
        "dim N, J\nexport fn f(x: f64[N, N], k: i64[N], other: f64[J]) -> (y) {{\nK = J // 3\n{}\nreturn "
        "y\n}}",
        statements);
    Program plain(text, 9), optimized(text, 9);
    plain.compile({.optimize = false});
    optimized.compile({.lastPass = "sort-values"});

    Counts found;
    ir::forEachNode(*optimized.function().body, [&](const ir::Node& node) {
      found.selections += node.op == Op::ArgTopK;
      found.argsorts += node.op == Op::Argsort;
      found.sorts += node.op == Op::Sort;
    });
    EXPECT_EQ(found, left);

    interpreter::Literals arguments = plain.randomArguments();
    arguments[1].setInteger(4, INT64_MIN);
    for (int64_t i = 0; i < arguments[0].size(); ++i)
      arguments[0].setFloat(i, elements[random() % elements.size()]);
    EXPECT_EQ(spelled(optimized.run(arguments)[0]), spelled(plain.run(arguments)[0]));
  }
}

}  // namespace
}  // namespace kiln::testing
