// The functions in Taylor arithmetic, against sums in long double and against identities, on both sides of
// each change of method. tests/programs/special_functions.kiln has values from mpmath.

#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "codegen_templates/common/special.h"
#include "compiler/interpreter/operations.h"
#include "compiler/support/diagnostic.h"
#include "tests/passes/program.h"

namespace kiln::testing {
namespace {

using ir::Op;
using Wide = long double;

constexpr int kByFirst = 1, kBySecond = 16, kByThird = 256;
constexpr double kShapes[] = {1e-6, 0.12, 0.13, 0.99, 1, 2.5, 9.9, 10, 60, 999.5, 1000, 4e4};
constexpr double kDeviations[] = {-30, -4.1, -3.9, -1, 0, 0.4, 3.9, 4.1, 30};

template <class... Numbers>
double meaningOf(Op op, Numbers... numbers) {
  const double operands[] = {static_cast<double>(numbers)...};
  return interpreter::applySpecialFunction(op, operands);
}

/// The sum of exp(logTerm(k)) from `first` to `last`.
template <class LogTerm>
Wide sumOfTerms(int first, int last, LogTerm logTerm) {
  Wide sum = 0;
  for (int k = first; k <= last; ++k) sum += std::exp(logTerm(Wide(k)));
  return sum;
}

/// The error grows with the logarithm of the result, as that of exp does.
void expectClose(double found, Wide exact, double tolerance = 3e-14) {
  const Wide size = std::abs(exact) + 1e-280;
  EXPECT_NEAR(found, exact, size * tolerance * (1 + std::abs(std::log(size)) / 30));
}

TEST(IncompleteGamma, IsASumOfPoissonChances) {
  for (const double a : {1, 2, 9, 10, 60, 999, 1000}) {
    std::vector<double> points = {1e-9, 0.99, 1, 1.49, 1.5, 0.49 * a, 0.51 * a, 1.49 * a, 1.51 * a};
    for (const double z : kDeviations) points.push_back(std::abs(a + z * std::sqrt(a)) + 0.01);
    for (const double x : points) {
      SCOPED_TRACE(::testing::Message() << a << ", " << x);
      const auto logChance = [&](Wide k) { return k * std::log(Wide(x)) - x - std::lgamma(k + 1); };
      const Wide lower = sumOfTerms(a, a + 2 * x + 99, logChance), upper = sumOfTerms(0, a - 1, logChance);
      expectClose(meaningOf(Op::Gammainc, 0, a, x), lower);
      expectClose(meaningOf(Op::Gammaincc, 0, a, x), upper);
      expectClose(meaningOf(Op::LogGammaincc, 0, a, x), upper < 0.5 ? std::log(upper) : std::log1p(-lower));
    }
  }
}

TEST(IncompleteBeta, IsASumOfBinomialChances) {
  for (const double a : {1, 3, 9, 10, 999, 1000}) {
    for (const double b : {1, 9, 10, 1000}) {
      for (const double z : kDeviations) {
        const double n = a + b - 1, x = 1 / (1 + b / a * std::exp(z * std::sqrt(1 / a + 1 / b) * 0.7));
        SCOPED_TRACE(::testing::Message() << a << ", " << b << ", " << x);
        const auto logChance = [&](Wide k) {
          const Wide ways = std::lgamma(n + 1.0L) - std::lgamma(k + 1) - std::lgamma(n - k + 1);
          return ways + k * std::log(Wide(x)) + (n - k) * std::log1p(-Wide(x));
        };
        expectClose(meaningOf(Op::Betainc, 0, a, b, x), sumOfTerms(a, n, logChance));
        expectClose(meaningOf(Op::Betaincc, 0, a, b, x), sumOfTerms(0, a - 1, logChance));
      }
    }
  }
}

TEST(IncompleteGamma, HasTheDensityAsItsSlope) {
  for (const double a : kShapes) {
    for (const double z : kDeviations) {
      const double x = std::abs(a + z * std::sqrt(a + 0.2));
      SCOPED_TRACE(::testing::Message() << a << ", " << x);
      const Wide density = std::exp((a - 1.0L) * std::log(Wide(x)) - x - std::lgamma(Wide(a)));
      expectClose(meaningOf(Op::Gammainc, kBySecond, a, x), density, 2e-13);
      const Wide score = std::log(Wide(x)) - kn::special::polygamma(0.0, a);
      EXPECT_NEAR(meaningOf(Op::Gammainc, kByFirst + kBySecond, a, x), density * score,
                  1e-11 * density * (1 + std::abs(score)));
    }
  }
}

TEST(IncompleteBeta, HasTheDensityAsItsSlope) {
  for (const double a : kShapes) {
    for (const double b : kShapes) {
      for (const double x : {1e-9, 0.02, 0.49, 0.51, 0.98, a / (a + b)}) {
        SCOPED_TRACE(::testing::Message() << a << ", " << b << ", " << x);
        const Wide logBeta = std::lgamma(Wide(a)) + std::lgamma(Wide(b)) - std::lgamma(Wide(a) + b);
        const Wide logX = std::log(Wide(x)),
                   density = std::exp((a - 1.0L) * logX + (b - 1.0L) * std::log1p(-Wide(x)) - logBeta);
        expectClose(meaningOf(Op::Betainc, kByThird, a, b, x), density, 4e-13);
        const Wide score = logX - meaningOf(Op::Betaln, kByFirst, a, b);
        EXPECT_NEAR(meaningOf(Op::Betainc, kByFirst + kByThird, a, b, x), density * score,
                    1e-11 * density * (1 + std::abs(score)) + 1e-290);
      }
    }
  }
}

TEST(TaylorArithmetic, ReachesTheEighthOrderAndNoFurther) {
  // betainc(a, 1, x) = x ** a
  expectClose(meaningOf(Op::Betainc, 8 * kByFirst, 2.5, 1, 0.3),
              std::pow(0.3L, 2.5L) * std::pow(std::log(0.3L), 8), 1e-10);
  expectClose(meaningOf(Op::Gammaincc, 8 * kBySecond, 1, 3), std::exp(-3.0L), 1e-10);
  const auto lowerOrder = [](double x) {
    return meaningOf(Op::Betainc, 3 * kByFirst + 3 * kBySecond + kByThird, 2, 3, x);
  };
  expectClose(meaningOf(Op::Betainc, 3 * kByFirst + 3 * kBySecond + 2 * kByThird, 2, 3, 0.2),
              (lowerOrder(0.2 + 1e-6) - lowerOrder(0.2 - 1e-6)) / 2e-6, 1e-7);
  for (const double orders : {9.0, -1.0, 1e30, std::numeric_limits<double>::quiet_NaN()})
    EXPECT_TRUE(std::isnan(meaningOf(Op::Gammainc, orders, 2, 3))) << orders;
}

TEST(TaylorArithmetic, ANinthDerivativeIsAnError) {
  const auto compile = [](const std::string& order) {
    Program("export fn f(a: f64) -> (y) {\n y = gammainc(a, 2)\n for i in [k for k in range(" + order +
            ")] { y = jvp(y, a, 1.0) }\n return y }")
        .compile();
  };
  compile("8");
  EXPECT_THAT([&] { compile("9"); }, ::testing::ThrowsMessage<Diagnostic>(
                                         ::testing::ContainsRegex(":2:6: error: too many derivatives")));
}

TEST(GammaQuantile, InvertsTheDistributionFunction) {
  for (const double a : {1e-200, 1e-6, 0.02, 0.3, 1.0, 7.0, 2e3, 1e8}) {
    for (const double z : {-8.5, -2.0, 0.0, 0.7, 3.0, 5.0, 8.5}) {
      const double logOdds = meaningOf(Op::LogNdtr, z) - meaningOf(Op::LogNdtr, -z);
      EXPECT_NEAR(meaningOf(Op::GammaLogOdds, 0, a, meaningOf(Op::GammaLogQuantile, a, z)), logOdds,
                  1e-12 * (1 + std::sqrt(a)))
          << a << ", " << z;
    }
  }
}

}  // namespace
}  // namespace kiln::testing
