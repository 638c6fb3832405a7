#include <fmt/core.h>
#include <gtest/gtest.h>

#include <limits>

#include "tests/passes/program.h"

namespace kiln::testing {
namespace {

/// Statements that make `y` from `x: f64[N, 4]`, `w: f64[4, 4]` and `k: i64[N]`.
struct Case {
  const char* name;
  const char* statements;
};

constexpr Case kCases[] = {
    {"identities", "y = (x * 1 - 0) / 4 + -(-x) * -1 - -x * 0 + (x - x) + -(2 * x) / -x"},
    {"powers",
     "y = x ** 0 + x ** 1 + x ** 2 + x ** 5 + x ** -1 + x ** -2 + abs(x) ** 0.5 + abs(x) ** -0.5 + k[:, "
     "None] ** 3"},
    {"casts",
     "y = f64(f32(x)) + f64(i64(u8(k * 200)))[:, None] + i32(f64(i32(k) * 200))[:, None] + u8(f32(u8(k)))[:, "
     "None]"},
    {"logic", "y = where((x > 0.5) & (ones([4]) > 0) | (zeros([4]) > 0), x, where(w[0] > 0, 2.0, 2.0))"},
    {"slices",
     "y = x[::-1][:, 1:][:, ::-2].T[1] + w.T[1:3][1, 2] + broadcast_to(w[0], [N, 4])[:, 3] + x[None, :, "
     "None][0, :, 0, 2]"},
    {"broadcasts",
     "b = broadcast_to(w[:, None], [4, N, 4]); y = reshape(exp(b), [2, 2, N, 2, 2])[1, 0, :, 1] + "
     "transpose(b, [2, 1, 0])[1, :, :2]"},
    {"mixing_reshape",
     "y = reshape(broadcast_to(w[0], [6, 4]), [4, 6]) * reshape(broadcast_to(w[0, :, None], [4, 6]), [6, "
     "4]).T"},
    {"reductions",
     "y = sum(transpose(x[:, :, None] * w, [2, 0, 1]), 1) + max(w[None, :, None], [0, 3]) + sum(w[:1], 0)"},
    {"sums_of_broadcasts", "y = grad(sum((x[:, :, None] + w[0]) * w[1, :, None]), w)"},
    {"concatenations", "c = concatenate([x, w, x[:0]]); y = c[:N] + c[N + 1] + sum(c[1:], 0)"},
    {"covering_writes",
     "y = w; y[2:] = w[:2]; y[0] = w[3]; y[1] = w[2]; y[0] = w[1]; y[:, :2] += w[:, 2:]; y[:, 2:] += 1"},
    {"partial_writes", "y = w; y[:2] = w[2:]; y[1:] = w[:3]; y[0] += w[0]; y[2] += w[1]"},
    {"split", "a, b = split(x, 2, 1); y = grad(sum(a * sin(b) + a), x)"},
    {"shared_operand",
     "y = grad(sum(sin((x[:, None] * w) @ broadcast_to(w, [N, 4, 4]))) + sum(sin(x @ w.T)), w)"},
    {"summed_products",
     "a, b, c = w[0], w[1], w[2, 0]; p = (x - a) @ w + (w @ (x.T * 2 + b[:, None])).T + (x * 3 + c) @ w.T; "
     "da, db, dc = grad(sum(sin(p)), a, b, c); y = da + 2 * db + dc"},
    {"thin_products",
     "m = tile(x, [1, 80]); v = m[0]; y = (m @ v) @ m + m.T @ (v @ m.T) + sum(w @ w[0]) + sum(w[1] @ w.T)"},
    {"integer_product", "y = (k[:, None] + arange(3)) @ (arange(3)[:, None] - k)"},
    {"small_systems",
     "s = x[:, :, None] * x[:, None] + eye(4); y = solve(s + w, cholesky(s)) * det(s - w)[:, None, None]"},
    {"constant_carry",
     "c, y = w[0], w[1]; for r in x { c = c; y = y * r + c; collect cs = c; collect rs = r }; y = y + cs * "
     "rs"},
    {"uniform_sequence", "y = w[0]; for a, b, c in x, x, broadcast_to(w[1], [N, 4]) { y = y * a + b * c }"},
    {"indexed_sequence", "h = w[0]; for t in range(N) { h = sin(h * x[t] + x[t - 1]) }; y = grad(sum(h), x)"},
    {"invariants",
     "y = w[0]; for r in x { y = y @ exp(w.T) / 9 + r * sum(x[1:]); if r[0] > 0.5 { y += x[N - 1] } }"},
    {"rewrites_across_a_branch",
     "p = softmax(x @ w); m = w @ w; y = w; for i in k { if i > 0 { y = y * log(p[0, i]) + m.T } }\n"
     "y = grad(sum(y), w)"},
    {"scalar_branches",
     "y = 0.0; for r in x { v = r[0]; if v > 0.5 { y += v } else { y *= v }; break if y > 1.5 }"},
    {"saved_gates",
     "h, c = w[0], w[1]\n"
     "for r in x { i, o = split(sigmoid(concatenate([h @ w, r @ w + h])), 2); c = c * i + r; h = o * tanh(c) "
     "}\n"
     "y = grad(sum(h), w)"},
    {"two_gradients",
     "h = w[0]; for r in x { h = tanh(h @ w + r) }; y = grad(sum(h), w) * sum(grad(h[0], x))"},
    {"saved_rows",
     "m, h = tile(w, [9, 1]), w[0]; for i in k { h = sin(h * m[i]); m[2 - i] = h }; y = grad(sum(h), w)"},
};

/// Runs the program after each pass from differentiation on, and expects what it gave the first time.
void expectEveryPassKeepsTheResults(const Case& test, int64_t dims, const Numbers& firstElements) {
  Program program(
      fmt::format("dim N\nexport fn f(x: f64[N, 4], w: f64[4, 4], k: i64[N]) -> (y) {{\n{}\nreturn y\n}}",
                  test.statements),
      dims);
  interpreter::Literals arguments = program.randomArguments();
  for (size_t i = 0; i < firstElements.size(); ++i) arguments[0].setFloat(i, firstElements[i]);
  std::vector<Numbers> expected;
  program.compile({.afterEachPass = [&](const driver::Pass& pass) {
    if (pass.name == "autodiff") expected = program.run(arguments);
    if (expected.empty()) return;
    EXPECT_EQ(differences(program.run(arguments)[0], expected[0], 1e-12), "") << "after " << pass.name;
  }});
  EXPECT_FALSE(expected.empty());
}

class Meaning : public ::testing::TestWithParam<Case> {};

TEST_P(Meaning, IsKeptByEveryPass) {
  for (const int64_t dims : {1, 5}) expectEveryPassKeepsTheResults(GetParam(), dims, {});
}

INSTANTIATE_TEST_SUITE_P(Passes, Meaning, ::testing::ValuesIn(kCases),
                         [](const auto& info) { return std::string(info.param.name); });

TEST(MeaningOf, NanAndInfinityIsKept) {
  using Limits = std::numeric_limits<double>;
  const Numbers special{Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity(), 0.0, -0.0};
  for (const char* statements :
       {"y = x * 0", "y = x - x", "y = x / x", "y = 1 / (x + 0)", "y = 1 / (0 - x)", "y = x ** 0",
        "y = x ** -3", "y = grad(sum(x * x * 0), x)", "y = softmax(x, 0)", "y = log_softmax(x, 0)",
        "y = logsumexp(x, 0)", "y = cholesky(f64(w[:2, :2] > 0))"}) {
    SCOPED_TRACE(statements);
    expectEveryPassKeepsTheResults({"", statements}, 2, special);
  }
}

TEST(MeaningOf, ALoopWithoutStepsIsKept) {
  expectEveryPassKeepsTheResults(
      {"", "h = w[0]; for r in x { h = tanh(h @ w + r * sum(x[1:])) }; y = grad(sum(h), w)"}, 0, {});
}

}  // namespace
}  // namespace kiln::testing
