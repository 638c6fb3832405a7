#include <fmt/core.h>
#include <gtest/gtest.h>

#include <limits>

#include "tests/passes/program.h"

namespace kiln::testing {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// What finite differences cannot show: kinks, ties, infinities, and which uses of a variable count.
struct Case {
  const char* name;
  const char* statements;  // They make `y` from the vector `x`.
  Numbers x;
  Numbers y;
};

void PrintTo(const Case& test, std::ostream* out) { *out << test.statements; }

std::vector<Case> cases() {
  return {
      {"where_masks", "y = grad(sum(where(x > 0, sqrt(x), 0)), x)", {-4, 0, 9}, {0, 0, 1.0 / 6}},
      {"no_where_no_shield",
       "y = grad(sum(sqrt(x) * array([0, 1, 1])), x)",
       {-4, 0, 9},
       {kNan, kInf, 1.0 / 6}},
      {"selected_side_stays_infinite",
       "y = grad(sum(where(x < 1, sqrt(x), 0)), x)",
       {-4, 0, 9},
       {kNan, kInf, 0}},
      {"where_masks_second_order",
       "y = diagonal(hessian(sum(where(x > 0, x * log(x), 0)), x))",
       {-1, 0, 2},
       {0, 0, 0.5}},
      {"where_masks_grad_of_grad",
       "y = grad(sum(grad(sum(where(x > 0, x * log(x), 0)), x)), x)",
       {-1, 0, 2},
       {0, 0, 0.5}},
      {"where_masks_a_gradient",
       "g = grad(sum(where(x < 9, log(sqrt(x)), 0)), x); y = grad(sum(where(x > 0, g, 0)), x)",
       {-1, 0, 1},
       {0, 0, -0.5}},
      {"where_masks_through_views",
       "y = grad(sum(where(x[::-1] > 0, sqrt(x)[::-1] * ones([2, 1]), 0)), x)",
       {-1, 4},
       {0, 0.5}},
      {"where_masks_a_sequence",
       "s = 0.0; for r in sqrt(x) { s += where(r > 0, r, 0) }; y = grad(s, x)",
       {-1, 0, 4},
       {0, 0, 0.25}},
      {"where_masks_a_tangent", "y = jvp(sqrt(where(x > 0, x, 0)), x, ones_like(x))", {-1, 4}, {0, 0.25}},
      {"untaken_branch", "r = sqrt(x); s = x; if x[0] > 0 { s = r }; y = grad(sum(s), x)", {-1, 0}, {1, 1}},
      {"empty_loop",
       "s = x; for i in range(x.size - 2) { s = s * sqrt(x) }; y = grad(sum(s), x)",
       {-1, 0},
       {1, 1}},
      {"tied_maximum", "y = grad(max(x), x)", {2, 7, 7}, {0, 0.5, 0.5}},
      {"tied_elements",
       "y = grad(sum(maximum(x, x) + maximum(x, 0) + minimum(x, 0)), x)",
       {-1, 0, 1},
       {2, 2, 2}},
      {"kinks",
       "y = grad(sum(abs(x) + x ** 0 + x ** 1 + x ** 2 + 0 ** (x + 1) + arctan2(x, x)), x)",
       {0},
       {1}},
      {"product_with_zero", "y = grad(prod(x), x)", {2, 0, 3}, {0, 6, 0}},
      {"running_product_with_zeros", "y = grad(sum(cumprod(x, 0)), x)", {2, 0, 3, 0}, {1, 8, 0, 0}},
      {"last_write_wins",
       "z = ones([3]); z[array([1, 1])] = x; y = grad(z @ array([2, 3, 4]), x)",
       {5, 7},
       {0, 3}},
      {"lower_cholesky",
       "a = reshape(x, [2, 2]); y = reshape(grad(cholesky(a)[1, 0], a), [4])",
       {1, 0, 0, 1},
       {0, 0, 1, 0}},
      {"singular_determinant",
       "y = grad(sum(det(reshape(x, [3, 2, 2]))), x)",
       {1, 2, 2, 4, 0, 1, 0, 0, 0, 0, 0, 0},
       {4, -2, -2, 1, 0, 0, -1, 0, 0, 0, 0, 0}},
      {"cast_keeps_dtype",
       "h = f32(x); y = f64(grad(sum(f64(h) ** 2), h)) + grad(sum(h * f32(i32(h))), x)",
       {2.5},
       {7}},
      {"logsumexp_of_tiny",
       "y = grad(log(sum(exp(x))), x)",
       {-1000, -1001},
       {0.73105857863000488, 0.26894142136999512}},
      {"logsumexp_of_huge", "y = grad(logsumexp(x), x)", {1e300, 1e300, -kInf}, {0.5, 0.5, 0}},
      {"logsumexp_of_infinities",
       "y = logsumexp(reshape(x, [3, 2]), 1)",
       {-kInf, -kInf, kInf, 1, -kInf, 0},
       {-kInf, kInf, 0}},
      {"stable_softplus", "y = grad(sum(log(1 + exp(x))), x)", {-1000, 1000}, {0, 1}},
      {"stable_log_sigmoid",
       "p = 1 / (1 + exp(-x)); y = grad(log(p[0]) + log(1 - p[1]), x)",
       {-1000, 1000},
       {1, -1}},
      {"stable_through_gather", "y = log(softmax(x)[argsort(x)])", {0, -2000}, {-2000, 0}},
      {"stable_small_numbers", "y = (log(1 + x) + (exp(x) - 1)) * 1e30", {1e-30}, {2}},
      {"not_stable_through_a_variable", "p = softmax(x); y = grad(sum(log(p)), p)", {0, 0}, {2, 2}},
      {"copy_is_a_variable", "c = x; y = stack(grad(sum(c * c - x), [c, x]))[:, 0]", {3}, {6, 5}},
      {"carries_are_independent",
       "g = 3 * x[0]; h = 1.0; for e in x { h = h * g * e; collect y = grad(h, x)[0] }",
       {2, 5},
       {6, 180}},
      {"steps_after_a_break",
       "s = 0.0; for e in x { s += e * e; break if s > 4 }; y = grad(s, x)",
       {1, 2, 3},
       {2, 4, 0}},
  };
}

class ExactValues : public ::testing::TestWithParam<Case> {};

TEST_P(ExactValues, AreRightWithAndWithoutOptimisation) {
  const Case& test = GetParam();
  for (const bool optimize : {false, true}) {
    Program program(
        fmt::format("export fn f(x: f64[{}]) -> (y) {{\n{}\nreturn y\n}}", test.x.size(), test.statements));
    const auto results = program.compile({.optimize = optimize})
                             .run({literalOf({ir::DType::F64, {std::ssize(test.x)}}, test.x)});
    EXPECT_EQ(differences(results[0], test.y, 1e-13), "") << (optimize ? "optimised" : "not optimised");
  }
}

INSTANTIATE_TEST_SUITE_P(Gradients, ExactValues, ::testing::ValuesIn(cases()),
                         [](const auto& info) { return std::string(info.param.name); });

TEST(LongChain, IsDifferentiatedWithoutDeepRecursion) {
  std::string text = "export fn f(start: f64) -> (x, slope) {\nx = start\n";
  for (int line = 0; line < 2000; ++line) text += "x = x + x * x / 4096\n";
  Program program(text + "return x, grad(x, start)\n}");
  const auto results = program.compile().run({ir::Literal::ofFloat(ir::DType::F64, 1)});
  EXPECT_EQ(differences({results[0][0], results[1][0]}, {1.9535744251961059, 3.8155652840487176}, 1e-12), "");
}

}  // namespace
}  // namespace kiln::testing
