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

/// The sum of 1 / (root + k) - 1 / (x + k), whose terms all have the factor x - root, and so do not cancel.
Exact exactDigamma(Exact x) {
  constexpr int kTerms = 200;
  constexpr Exact kRoot = 0x1.762d86356be3fp0L, kRootRest = 0x1.b86a722197829p-54L;
  if (std::isinf(x)) return x;
  const Exact gap = (x - kRoot) - kRootRest, root = kRoot + kRootRest;
  // What is left is a difference of two asymptotic series.
  const Exact u = 1 / (root + kTerms), v = 1 / (x + kTerms), squares = u * u + v * v;
  const Exact series = 1.0L / 12 - squares / 120 + (squares * squares - u * u * v * v) / 252;
  Exact sum = log1pl(gap * u) + gap * u * v * (0.5L + (u + v) * series);
  for (int k = kTerms - 1; k >= 0; --k) sum += gap / ((root + k) * (x + k));
  return sum;
}

Exact exactTrigamma(Exact x) {
  constexpr int kTerms = 200;
  const Exact v = 1 / (x + kTerms);
  Exact sum = v + v * v * (0.5L + v * (1.0L / 6 - v * v * (1.0L / 30 - v * v / 42)));
  for (int k = kTerms - 1; k >= 0; --k) sum += 1 / ((x + k) * (x + k));
  return sum;
}

/// By the power series, or far out by the asymptotic one.
Exact exactBessel(int order, Exact x) {
  const Exact a = fabsl(x);
  const bool isFar = a > 40;
  Exact sum = 1, term = 1;
  for (int k = 1; k < (isFar ? 30 : 80); ++k)
    sum += term *=
        isFar ? ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * a) : a * a / (4 * k * (k + order));
  const Exact size = isFar ? sum / sqrtl(2 * M_PIl * a) : sum * expl(-a) * (order == 0 ? 1 : a / 2);
  return order == 0 ? size : copysignl(size, x);
}

template <class V>
V digammaOfSize(V x) {
  return polygamma(V(0), abs(x));
}
template <class V>
V trigammaOfSize(V x) {
  return polygamma(V(1), abs(x));
}
template <class V>
V valueOfI0e(V x) {
  return i0e<1>(V(0), x);
}
template <class V>
V valueOfI1e(V x) {
  return i1e<1>(V(0), x);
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
    FUNCTION(arcsin, 2.5, asinl(x)),
    FUNCTION(arccos, 1.5, acosl(x)),
    FUNCTION(arctan, 2, atanl(x)),
    FUNCTION(sinh, 2, sinhl(x)),
    FUNCTION(cosh, 2, coshl(x)),
    FUNCTION(arcsinh, 2.5, asinhl(x)),
    FUNCTION(arccosh, 2.5, acoshl(x)),
    FUNCTION(arctanh, 2.5, atanhl(x)),
    FUNCTION(lgamma, 8, lgammal(x)),
    FUNCTION(digammaOfSize, 6, exactDigamma(fabsl(x))),
    FUNCTION(trigammaOfSize, 5, exactTrigamma(fabsl(x))),
    FUNCTION(valueOfI0e, 6, exactBessel(0, x)),
    FUNCTION(valueOfI1e, 6, exactBessel(1, x)),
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
  for (const T x : {T(1.5), T(2.5), T(1.25), T(7.25), T(8), T(1.4616321449683623), T(M_SQRT2),
                    std::acosh(Limits::max()) - T(0.01)})
    cases.insert(cases.end(), {x, -x, std::nextafter(x, T(0)), std::nextafter(x, kInf<T>)});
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
    for (const f64 range : {1, 4, 9, 30, 750}) cases.push_back(T(random.uniform(-range, range)));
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

/// Returns the error.
template <class T>
f64 checkPower(T x, T y) {
  constexpr int N = 2 * kLanes<T>;
  const T found = pow(x, y);
  const f64 ulps = ulpsBetween(found, powl(x, y));
  EXPECT_TRUE(ulps <= 1 && same<T>(found, pow(splat<N>(x), splat<N>(y))[N - 1]))
      << x << " ** " << y << " gave " << found;
  return ulps;
}

template <class T>
void checkPowers() {
  for (const T x : edgeCases<T>()) {
    for (const T y : edgeCases<T>()) checkPower(x, y);
  }
  Random random;
  const f64 widest = std::log(std::numeric_limits<T>::max());
  f64 worst = 0;
  for (const T x : samples<T>()) {
    // The largest exponents that a base can bear magnify the error of its logarithm most.
    for (const T base : {abs(x), T(random.uniform(0.6, 1.5))})
      worst = std::max(worst, checkPower(base, T(random.uniform(-1.1, 1.1) * widest / std::log(base))));
    worst = std::max(worst, checkPower(x, T(random.between(-30, 30))));
  }
  testing::Test::RecordProperty(sizeof(T) == 4 ? "f32" : "f64", std::to_string(worst));

  for (int base = 2; base < 300; ++base) {
    EXPECT_EQ(pow(T(base * base), T(0.5)), base);
    Exact power = 1;
    for (int n = 0; T(power) == power && power < 0x1p63; ++n, power *= -base)
      EXPECT_EQ(pow(T(-base), T(n)), power);
  }
}

TEMPLATE_TEST(Math, Powers) {
  checkPowers<f32>();
  checkPowers<f64>();
}

template <class T>
void checkAngles() {
  f64 worst = 0;
  const auto check = [&](T y, T x) {
    const T found = arctan2(y, x);
    const f64 ulps = ulpsBetween(found, atan2l(y, x));
    worst = std::max(worst, ulps);
    EXPECT_TRUE(ulps <= 2.5 && same<T>(found, arctan2(splat<4>(y), splat<4>(x))[2])) << y << ", " << x;
  };
  for (const T y : edgeCases<T>()) {
    for (const T x : edgeCases<T>()) check(y, x);
  }
  Random random;
  for (const T x : samples<T>()) check(x * T(random.uniform(-3, 3)), x);
  testing::Test::RecordProperty(sizeof(T) == 4 ? "f32" : "f64", std::to_string(worst));
}

TEMPLATE_TEST(Math, AnglesOfPoints) {
  checkAngles<f32>();
  checkAngles<f64>();
}

TEMPLATE_TEST(Math, LogarithmOfBetaAgreesWithItsSeries) {
  const auto check = [](f64 a, f64 b) {
    const f64 found = betaln<1>(0.0, a, b), wanted = betaln(0.0, a, b);
    EXPECT_TRUE(same(found, wanted) || abs(found - wanted) <= 1e-14 * std::max(abs(wanted), 2.0))
        << a << ", " << b;
    EXPECT_TRUE(
        same<f64>(found, betaln<1>(Vec<f64, 4>{}, Vec<f64, 4>{1, a, 9, -1}, Vec<f64, 4>{2, b, 9, 3})[1]));
  };
  for (const f64 a : edgeCases<f64>()) {
    for (const f64 b : edgeCases<f64>()) check(a, b);
  }
  Random random;
  for (const f64 a : samples<f64>()) check(a, std::exp2(random.uniform(-6, 8)));
}

TEMPLATE_TEST(Math, RareLanesLeaveTheOthersAlone) {
  const Vec<f64, 4> x = {2.5, -2.5, 0.25, 40}, n = {0, 0, 1, 2};
  const Vec<f64, 4> logs = lgamma(x), slopes = polygamma(n, x), powers = pow(x, n + 3);
  for (int lane = 0; lane < 4; ++lane) {
    const f64 at = x[lane], order = n[lane];
    EXPECT_TRUE(logs[lane] == lgamma(at) && slopes[lane] == polygamma(order, at) &&
                powers[lane] == pow(at, order + 3));
  }
  EXPECT_TRUE(polygamma(0.0, -0.0) == kInf<f64> && polygamma(1.0F, -0.0F) == kInf<f32>);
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
  EXPECT_TRUE(4 * arctan(1.0) == M_PI && 2 * arcsin(1.0) == M_PI && arccos(-1.0) == M_PI && cosh(0.0F) == 1);
  EXPECT_DOUBLE_EQ(arctan2(splat<2>(1.0), splat<2>(-1.0))[1], 0.75 * M_PI);
}

}  // namespace
}  // namespace kn::test
