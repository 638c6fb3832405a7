#include "codegen_templates/cpu/math.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <vector>

#include "tests/templates/support.h"

namespace kn::test {
namespace {

using Exact = long double;

Exact exactErfcx(Exact x) {
  // The square of a double is the sum of two long doubles.
  if (!(x > 30)) return expl(x * x) * erfcl(x) * (x > -30 ? 1 + fmal(x, x, -x * x) : 1);
  Exact fraction = x;
  for (int k = 12; k > 0; --k) fraction = x + 0.5L * k / fraction;
  return 1 / (sqrtl(M_PIl) * fraction);
}

Exact exactNdtr(Exact x) { return erfcl(-x * M_SQRT1_2l) / 2; }

Exact exactLogNdtr(Exact x) {
  return x > 0 ? log1pl(-exactNdtr(-x)) : logl(exactErfcx(-x * M_SQRT1_2l) / 2) - x * x / 2;
}

/// The y with erf(y) = x and erfc(|y|) = complement, by a step of Newton's method from a `guess`. The step
/// is long unless the guess is good.
Exact exactErfinv(Exact x, Exact complement, Exact guess) {
  if (!(complement > 0)) return x / (complement == 0 ? 0 : kNan<f64>);
  const Exact y = fabsl(guess), gap = complement > 0.5 ? fabsl(x) - erfl(y) : erfcl(y) - complement;
  return copysignl(y + gap * expl(y * y) / M_2_SQRTPIl, x);
}

template <class T>
struct Function {
  const char* name;
  f64 maxUlps;  // As docs/math.md states.
  T (*scalar)(T);
  T (*lane)(T);
  Exact (*exact)(Exact);
};

#define FUNCTION(f, maxUlps, exact)                                                           \
  {#f, maxUlps, [](T x) { return f(x); }, [](T x) -> T { return f(splat<kLanes<T>>(x))[1]; }, \
   [](Exact x) { return exact; }}

template <class T>
const Function<T> kFunctions[] = {
    FUNCTION(exp, 1.5, expl(x)),
    FUNCTION(expm1, 2.5, expm1l(x)),
    FUNCTION(log, 1.5, logl(x)),
    FUNCTION(log1p, 2, log1pl(x)),
    FUNCTION(log2, 2.5, log2l(x)),
    FUNCTION(log10, 2.5, log10l(x)),
    FUNCTION(tanh, 3, tanhl(x)),
    FUNCTION(sigmoid, 3, 1 / (1 + expl(-x))),
    FUNCTION(softplus, 2.5, x > 100 ? x : log1pl(expl(x))),
    FUNCTION(erf, 3, erfl(x)),
    FUNCTION(erfc, 6, erfcl(x)),
    FUNCTION(erfcx, 6, exactErfcx(x)),
    FUNCTION(erfinv, 6, exactErfinv(x, 1 - fabsl(x), erfinv(f64(x)))),
    FUNCTION(ndtr, 6, exactNdtr(x)),
    FUNCTION(logNdtr, 7, exactLogNdtr(x)),
    FUNCTION(logNdtrSlope, 7, M_2_SQRTPIl* M_SQRT1_2l / exactErfcx(-x * M_SQRT1_2l)),
    FUNCTION(ndtri, 7, M_SQRT2l* exactErfinv(2 * x - 1, 2 * fminl(x, 1 - x), ndtri(f64(x)) * M_SQRT1_2l)),
    FUNCTION(logit, 3, x < 0.25 ? logl(x / (1 - x)) : 2 * atanhl(2 * x - 1)),
    FUNCTION(log1mexp, 3, x > -1 ? logl(-expm1l(x)) : log1pl(-expl(x))),
    FUNCTION(sin, 2, sinl(x)),
    FUNCTION(cos, 2, cosl(x)),
    FUNCTION(tan, 4, tanl(x)),
    FUNCTION(arcsin, 1, asinl(x)),
    FUNCTION(arccos, 1, acosl(x)),
    FUNCTION(arctan, 1, atanl(x)),
    FUNCTION(sinh, 2, sinhl(x)),
    FUNCTION(cosh, 2, coshl(x)),
    FUNCTION(arcsinh, 2, asinhl(x)),
    FUNCTION(arccosh, 2.5, acoshl(x)),
    FUNCTION(arctanh, 2, atanhl(x)),
    FUNCTION(lgamma, 8, lgammal(x)),
};

template <class T>
f64 ulpsBetween(T found, Exact exact) {
  using Limits = std::numeric_limits<T>;
  if (exact == 0 || !std::isfinite(found)) return same(found, T(exact)) ? 0 : kInf<f64>;
  if (!std::isfinite(exact)) return kInf<f64>;
  return f64(fabsl(found - exact) /
             ldexpl(Limits::epsilon(), std::max(ilogbl(exact), Limits::min_exponent - 1)));
}

template <class T>
std::vector<T> edgeCases() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> cases = {kNan<T>};
  for (const T x :
       {T(0), T(0.5), T(1), T(2), T(3), kInf<T>, Limits::max(), Limits::min(), Limits::epsilon(),
        T(std::log(Limits::max()) - 0.01), T(std::log(Limits::min()) + 0.01), Limits::denorm_min(),
        Limits::min() / 3, T(std::log(Limits::min()) - 5), T(std::log(Limits::denorm_min()) + 1)}) {
    cases.insert(cases.end(), {x, -x});
  }
  return cases;
}

/// KILN_MATH_SAMPLES asks for a longer search.
template <class T>
std::vector<T> samples() {
  const char* wanted = std::getenv("KILN_MATH_SAMPLES");
  const size_t count = wanted ? std::strtoul(wanted, nullptr, 10) : 20000;
  std::vector<T> cases = edgeCases<T>();
  Random random;
  while (cases.size() < count) {
    const T anything = std::bit_cast<T>(math::BitsOf<T>(random.bits()));
    if (std::isfinite(anything)) cases.push_back(anything);
    for (const f64 range : {1, 4, 30, 750}) cases.push_back(T(random.uniform(-range, range)));
    cases.push_back(T(std::exp2(random.uniform(-40, 40))));
    cases.push_back(T(1 - std::exp2(random.uniform(-50, 0))));
    cases.push_back(T(std::floor(std::exp2(random.uniform(0, 33))) * M_PIl / 2));
  }
  return cases;
}

template <class T>
void checkBounds() {
  const std::vector<T> cases = samples<T>();
  for (const Function<T>& f : kFunctions<T>) {
    f64 worst = 0;
    T worstAt = 0;
    for (const T x : cases) {
      const T found = f.scalar(x);
      ASSERT_TRUE(same(found, f.lane(x))) << f.name << " at " << x;
      const f64 ulps = ulpsBetween(found, f.exact(x));
      if (ulps > worst) worstAt = x;
      worst = std::max(worst, ulps);
    }
    testing::Test::RecordProperty(f.name, std::to_string(worst));
    EXPECT_LE(worst, f.maxUlps) << f.name << " at " << worstAt;
  }
}

TEMPLATE_TEST(Math, F32StaysWithinItsBounds) { checkBounds<f32>(); }
TEMPLATE_TEST(Math, F64StaysWithinItsBounds) { checkBounds<f64>(); }

template <class T>
void checkPower(T x, T y) {
  const T found = pow(x, y);
  EXPECT_TRUE(ulpsBetween(found, powl(x, y)) <= 1 && same<T>(found, pow(splat<4>(x), splat<4>(y))[2]))
      << x << " ** " << y << " gave " << found;
}

template <class T>
void checkPowers() {
  for (const T x : edgeCases<T>()) {
    for (const T y : edgeCases<T>()) checkPower(x, y);
  }
  Random random;
  for (int i = 0; i < 5000; ++i) {
    checkPower(T(random.uniform(0, 3)), T(random.uniform(-80, 80)));
    checkPower(T(random.uniform(-20, 20)), T(random.between(-30, 30)));
  }
}

TEMPLATE_TEST(Math, Powers) {
  checkPowers<f32>();
  checkPowers<f64>();
}

template <class T>
void checkHypotenuses() {
  const std::vector<T> edges = edgeCases<T>();
  for (const T x : edges) {
    for (const T y : edges) EXPECT_LE(ulpsBetween(hypot(x, y), hypotl(x, y)), 1.5) << x << ", " << y;
  }
  Random random;
  for (const T x : samples<T>()) {
    const T y = x * T(random.uniform(-1, 1));
    ASSERT_LE(ulpsBetween(T{hypot(splat<4>(x), splat<4>(y))[2]}, hypotl(x, y)), 1.5) << x << ", " << y;
  }
}

TEMPLATE_TEST(Math, Hypotenuses) {
  checkHypotenuses<f32>();
  checkHypotenuses<f64>();
}

template <class T>
void checkWholeLogarithms() {
  using Limits = std::numeric_limits<T>;
  for (int n = Limits::min_exponent - Limits::digits; n < Limits::max_exponent; ++n)
    EXPECT_EQ(log2(T(powl(2, n))), n);
  for (int n = Limits::min_exponent10; n <= Limits::max_exponent10; ++n) EXPECT_EQ(log10(T(powl(10, n))), n);
}

TEMPLATE_TEST(Math, LogarithmsOfPowersAreWhole) {
  checkWholeLogarithms<f32>();
  checkWholeLogarithms<f64>();
}

TEMPLATE_TEST(Math, FamiliarValuesAreExact) {
  EXPECT_TRUE(exp(0.0F) == 1 && cos(0.0) == 1 && sigmoid(0.0F) == 0.5F && erfc(0.0) == 1 && erfc(0.0F) == 1);
  EXPECT_TRUE(tanh(30.0) == 1 && tanh(-10.0F) == -1 && erf(kInf<f32>) == 1 && erf(kInf<f64>) == 1);
  EXPECT_TRUE(pow(2.0F, 10.0F) == 1024 && pow(-3.0F, 3.0F) == -27 && sigmoid(-kInf<f64>) == 0);
  EXPECT_TRUE(ndtr(0.0) == 0.5 && ndtr(0.0F) == 0.5F && erfcx(0.0) == 1 && hypot(3.0F, -4.0F) == 5);
  EXPECT_DOUBLE_EQ(arctan2(splat<2>(1.0), splat<2>(-1.0))[1], 0.75 * M_PI);
}

}  // namespace
}  // namespace kn::test
