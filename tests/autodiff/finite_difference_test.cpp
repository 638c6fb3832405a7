#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "tests/passes/program.h"

namespace kiln::testing {
namespace {

/// Statements that make `y` from `x: f64[3, 3]`, whose elements lie in [0.1, 0.9], and `k: i64[5]` in {0, 1,
/// 2}.
struct Primitive {
  const char* name;
  const char* statements;
};

constexpr Primitive kPrimitives[] = {
    {"neg", "y = -x"},
    {"abs", "y = abs(x - 0.5)"},
    {"steps", "y = x * (sign(x - 0.5) + floor(3 * x) + ceil(3 * x) + round(3 * x) + x // 0.3)"},
    {"sqrt", "y = sqrt(x)"},
    {"exp", "y = exp(x)"},
    {"expm1", "y = expm1(x)"},
    {"log", "y = log(x)"},
    {"log1p", "y = log1p(x)"},
    {"log2", "y = log2(x)"},
    {"log10", "y = log10(x)"},
    {"sin", "y = sin(x)"},
    {"cos", "y = cos(x)"},
    {"tan", "y = tan(x)"},
    {"arcsin", "y = arcsin(x)"},
    {"arccos", "y = arccos(x)"},
    {"arctan", "y = arctan(x)"},
    {"sinh", "y = sinh(x)"},
    {"cosh", "y = cosh(x)"},
    {"tanh", "y = tanh(x)"},
    {"erf", "y = erf(x)"},
    {"erfc", "y = erfc(x)"},
    {"lgamma", "y = lgamma(x)"},
    {"polygamma", "y = digamma(x + 1)"},
    {"inverse_hyperbolic", "y = arcsinh(x[0]) + arccosh(x[1] + 1) + arctanh(x[2])"},
    {"hypot_and_xlogy", "y = hypot(x[0], x[1]) + xlogy(x[1], x[2])"},
    {"logit_and_log1mexp", "y = logit(x) + log1mexp(-2 * x)"},
    {"erfcx_and_erfinv", "y = erfcx(8 * x - 1) + erfinv(x)"},
    {"normal_cdf", "y = ndtr(x[0]) + log_ndtr(3 - 8 * x[1]) + ndtri(x[2])"},
    {"bessel", "y = i0e(40 * x) + i1e(-40 * x)"},
    {"betaln", "y = betaln(20 * x[0], 20 * x[1])"},
    {"gammainc", "y = gammainc(3 * x[0], 4 * x[1]) + log(gammaincc(20 * x[1], 20 * x[2]))"},
    {"betainc", "y = betainc(3 * x[0], 3 * x[1], x[2]) + log(1 - betainc(20 * x[1], 20 * x[2], x[0]))"},
    {"sigmoid", "y = sigmoid(x)"},
    {"softplus", "y = softplus(x)"},
    {"add_sub_mul", "y = (x[0] + x[1]) * (x[1] - x[2])"},
    {"div", "y = x[0] / (x[1] + 0.5)"},
    {"mod", "y = (3 * x[0]) % (x[1] + 0.2)"},
    {"pow", "y = x[0] ** x[1] + x[2] ** 3 + 2 ** x[2] + (x[0] + 1) ** -0.5"},
    {"arctan2", "y = arctan2(x[0] - 0.5, x[1])"},
    {"maximum", "y = maximum(x[0], x[1])"},
    {"minimum", "y = minimum(x[0], x[1])"},
    {"select", "y = where(x > 0.5, sqrt(x - 0.45), x * x)"},
    {"guarded_mul", "y = where(x > 0.3, grad(sum(where(x > 0.5, x * log(x - 0.3), 0)), x), x)"},
    {"broadcast", "y = x[:, None, :] * x[0, :, None] + x[1, 1]"},
    {"transpose", "y = transpose(x[:2, :, None] * x[0], [2, 0, 1])"},
    {"reshape_and_slice", "y = reshape(x, [9])[7:0:-2] * x[1, 1]"},
    {"flip", "y = flip(x, 0) * x"},
    {"concat", "y = concatenate([x, x[:1] * x[1:2], ones([1, 3])])"},
    {"update", "y = x; y[1:] = x[:2] * x[1:]; y[:, 0] += x[2]"},
    {"gather", "y = x[k] * x[k, k[::-1]][:, None]"},
    {"scatter_add", "y = x; y[k] += x[2 - k] ** 2"},
    {"scatter_set", "y = x; y[k] = x[k[::-1]] * arange(5)[:, None]"},
    {"scatter_set_many", "many = tile(k, [14]); y = x; y[many, 1] = x[0, many] * arange(70) / 70"},
    {"sum", "y = sum(x, 0) * sum(x)"},
    {"prod", "y = prod(x, 0) + prod(x[:, :, None] + x[0], [0, 2]) / 9"},
    {"max_min", "y = max(x, 0) * min(x, 1)"},
    {"cumsum", "y = cumsum(x, 1)"},
    {"cumprod", "y = cumprod(x, 1) + cumprod(x, 0)"},
    {"sort", "y = sort(x, 0)"},
    {"top_k", "y = top_k(x, 2)[0]"},
    {"interp", "y = interp(1.2 * x[0], cumsum(x[1], 0) - 0.3, x[2])"},
    {"fft", "re, im = fft(x, x.T * x, [0, 1]); y = re * ifft(x, im, 0)[1] / 9"},
    {"rfft",
     "re, im = rfft(x); y = irfft(re * im, im, 3) + irfft(re, x[:, 1:], 4)[:, 1:] + rfft(x[1:], 0)[0][1]"},
    {"conv_transpose", "y = conv_transpose(x[None], x[:, None], 2, 1, 1)"},
    {"logsumexp", "y = logsumexp(x, 0) * logsumexp(x)"},
    {"softmax", "y = softmax(x, 0)"},
    {"log_softmax", "y = log_softmax(x)"},
    {"matmul", "y = x[:2] @ x.T @ x[0]"},
    {"batched_matmul", "y = (x[:, :, None] * x[0]) @ (x[:, None] + x)"},
    {"cholesky", "y = cholesky(x @ x.T + eye(3))"},
    {"cholesky_gradient", "a = x @ x.T + eye(3); y = grad(sum(sin(cholesky(a)) * x), a)"},
    {"solve_triangular",
     "a = x + eye(3); y = solve_triangular(a, x[:, :2]) + solve_triangular(a, x[:, 1:], false)"},
    {"solve", "y = solve(x + 2 * roll(eye(3), 1, 0), x[:, :2])"},
    {"batched_solve", "y = inv(stack([x + 2 * roll(eye(3), 1, 0), x.T - 3 * eye(3)]))"},
    {"large_solve", "y = solve(tile(x, [3, 3]) + 4 * roll(eye(9), 2, 0), reshape(x, [9]))"},
    {"det", "y = det(x)"},
    {"logdet", "y = logdet(x - 2 * roll(eye(3), 1, 0))"},
    {"conv", "y = conv(x[None, None], reshape(x, [9, 1, 1, 1])[:2] * x[1:, 1:], padding=1, stride=[2, 1])"},
    {"grouped_conv", "y = conv(x[None], x[:, None, :2], dilation=2, padding=1, groups=3)"},
    {"pooling", "y = max_pool(x[None, None], 2, stride=1) * avg_pool(x[None, None], 2, stride=1)"},
    {"branch",
     "if x[0, 0] > x[1, 1] { y = x * x[0] } else { y = sin(x) }\n"
     "if x[0, 0] < x[1, 1] { y = y * x[k[0]] }"},
    {"loop", "h = x[0]; for row in x { h = tanh(h @ x + row); collect hs = h }; y = hs * h"},
    {"coupled_carries",
     "a, b, y = x[0], ones([3]), zeros([3]); for i in k { a, b, y = y * i / 2, sin(a), b * x[i] + 1 }"},
    {"carry_set_to_an_outer_value",
     "w = x[1]; y = x[0]; s = 0.0; for row in x { s += y @ row; y = w }; y *= s"},
    {"last_row", "h = x[0]; for row in x { collect hs = h * row; h = cos(h + row) }; y = hs[-1]"},
    {"qr", "q, r = qr(x); y = concatenate([q, r])"},
    {"qr_of_tall", "q, r = qr(x[:, :2]); y = concatenate([q, r])"},
    {"qr_of_wide_batch", "q, r = qr(stack([x[:2], x[1:]])); y = concatenate([q, r], 2)"},
    {"qr_only_r", "q, y = qr(x)"},
    {"eigh", "w, V = eigh(x + diag([2, 0, 1])); y = V + w"},
    {"eigenvalues_of_batch", "y = eigh(stack([x, x.T]) + diag([2, 0, 1]))[0]"},
    {"svd", "U, s, Vt = svd(x + diag([2, 3, 1])); y = concatenate([U * s, Vt])"},
    {"svd_of_tall", "U, s, Vt = svd((x + diag([1, 2, 0]))[:, :2]); y = concatenate([U, Vt + s])"},
    {"svd_of_wide_batch", "y = svd(stack([x[:2], x[1:]]) + diag([1, 2, 0])[:2])[2]"},
    {"singular_values", "y = svd(x + diag([2, 3, 1]))[1]"},
    {"slogdet", "s, size = slogdet(x - 2 * eye(3)); y = s * size"},
    {"expm", "y = expm(stack([x - x.T * 2, x / 9]))"},
    {"cho_solve", "y = cho_solve(x + eye(3), x[0])"},
    {"lstsq", "y = lstsq((x + eye(3))[:, :2], x)"},
    {"kron", "y = kron(x[:2], x[0])"},
    {"cholesky_banded", "y = cholesky_banded(concatenate([x, x.T], 1) + array([[3], [0], [0]]))"},
    {"cho_solve_banded", "y = cho_solve_banded(stack([x[:2], x[1:]]) + array([[1], [0]]), x[:, :2])"},
    {"band_wider_than_its_matrix",
     "y = cho_solve_banded(cholesky_banded(x[:, :2] + array([[2], [0], [0]])), x[0, :2])"},
    {"break",
     "y = x[0, 0]; for v in reshape(x, [9]) { y += v * cos(y / 9); break if y > 2; y *= 1 + v / 9 }"},
    {"nested_loops",
     "y = x[0, 0]; for row in x { s = y; for v in row { s = sin(s * v + y) }; y = s * row[1] }"},
    {"branch_in_loop", "y = x[0]; for i in k { if i > 0 { y = sin(y * x[i]) } else { y += x[0] } }"},
    {"indexed_carry", "y = x; h = x[0]; for i in k { h = tanh(h + y[2 - i]); y[i] = h; y[:, i] += h / 4 }"},
    {"gradient_in_loop", "y = x[0]; for row in x { y -= 0.3 * grad(sum(cosh(y * row)), y) }"},
    {"running_maximum", "y = x[0]; for row in x { y = max(y[:, None] * x, 0) + row }"},
};

constexpr double kStep = 1e-6;
constexpr double kTolerance = 2e-6;

/// The cost is curved, so that second derivatives pass through the first derivative's own operations.
std::string programFor(const Primitive& test) {
  return fmt::format(R"(
    export fn f(x: f64[3, 3], v: f64[3, 3], k: i64[5]) -> (cost, gradient, slope, a, b, c, bend) {{
      {}
      flat = reshape(y, [-1])
      cost = sum(sin(flat + arange(flat.size)))
      gradient, slope = grad(cost, x), jvp(cost, x, v)
      return cost, gradient, slope, grad(sum(gradient * v), x), jvp(gradient, x, v), grad(slope, x), jvp(slope, x, v)
    }})",
                     test.statements);
}

enum Result { kCost, kGradient, kSlope, kReverseOfReverse, kForwardOfReverse, kReverseOfForward, kBend };

/// The derivative of each result along a direction.
std::vector<Numbers> centralDifference(const Program& program, const Numbers& direction) {
  const auto resultsAt = [&](double step) {
    interpreter::Literals arguments = program.randomArguments();
    ir::Literal& x = arguments[0];
    for (int64_t i = 0; i < x.size(); ++i) x.setFloat(i, x.floatAt(i) + step * direction[i]);
    return program.run(arguments);
  };
  std::vector<Numbers> slopes = resultsAt(kStep);
  const std::vector<Numbers> behind = resultsAt(-kStep);
  for (size_t result = 0; result < slopes.size(); ++result) {
    for (size_t i = 0; i < slopes[result].size(); ++i)
      slopes[result][i] = (slopes[result][i] - behind[result][i]) / (2 * kStep);
  }
  return slopes;
}

class FiniteDifference : public ::testing::TestWithParam<Primitive> {};

TEST_P(FiniteDifference, MatchesFirstAndSecondDerivativesInBothModes) {
  for (const bool optimize : {false, true}) {
    SCOPED_TRACE(optimize ? "optimised" : "not optimised");
    Program program(programFor(GetParam()));
    program.compile({.optimize = optimize});
    const interpreter::Literals arguments = program.randomArguments();
    const std::vector<Numbers> exact = program.run(arguments);
    const Numbers v = numbersIn(arguments[1]);
    const std::vector<Numbers> along = centralDifference(program, v);

    // The elements of a random direction all differ, so a misplaced element of the gradient shows in this
    // sum.
    const double projection = std::inner_product(v.begin(), v.end(), exact[kGradient].begin(), 0.0);
    EXPECT_TRUE(std::isfinite(projection) && projection != 0);
    EXPECT_EQ(differences({projection}, along[kCost], kTolerance), "");
    EXPECT_EQ(differences(exact[kSlope], along[kCost], kTolerance), "");
    for (const Result second : {kReverseOfReverse, kForwardOfReverse, kReverseOfForward}) {
      EXPECT_EQ(differences(exact[second], along[kGradient], kTolerance), "") << "result " << second;
    }
    EXPECT_EQ(differences(exact[kBend], along[kSlope], kTolerance), "");
  }
}

INSTANTIATE_TEST_SUITE_P(Primitives, FiniteDifference, ::testing::ValuesIn(kPrimitives),
                         [](const auto& info) { return std::string(info.param.name); });

}  // namespace
}  // namespace kiln::testing
