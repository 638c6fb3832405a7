#include <cmath>

#include "codegen_templates/cpu/math.h"
#include "codegen_templates/cpu/vector.h"
#include "tests/templates/support.h"

namespace kn::test {
namespace {

/// Keeps the compiler from folding what the processor should compute.
template <class T>
T opaque(T x) {
  const volatile T copy = x;
  return copy;
}

template <class F, class Result, class... T>
[[gnu::noinline]] bool gives(F f, Result expected, T... x) {
  return same<Result>(f(opaque(x)...), expected) && same<Result>(f(splat<8>(opaque(x))...)[5], expected);
}

[[gnu::noinline]] void check(bool right, const char* call) { EXPECT_TRUE(right) << call; }

/// Checks the scalar and the vector form.
#define EXPECT_GIVES(expected, f, ...) \
  check(gives([](auto... x) { return f(x...); }, expected, __VA_ARGS__), #f "(" #__VA_ARGS__ ")")

constexpr i64 kMin = std::numeric_limits<i64>::min();
constexpr i64 kMax = std::numeric_limits<i64>::max();

/// The value of a half's bits without their sign, by the definition. That of infinity's comes out as the
/// power of two at which the half overflows.
f64 valueOf(u32 bits, int fractionBits) {
  const int exponent = static_cast<int>(bits >> fractionBits), bias = (1 << (14 - fractionBits)) - 1;
  const u32 one = 1U << fractionBits;
  return std::ldexp(bits % one + (exponent > 0 ? one : 0), std::max(exponent, 1) - bias - fractionBits);
}

template <class Format, class Real>
bool narrowsTo(u32 bits, Real x) {
  const Vec<Format, 8> lanes = cast<Format>(splat<8>(opaque(-x)));
  return cast<Format>(opaque(x)) == bits && lanes[5] == (bits | 0x8000U) &&
         std::bit_cast<u16>(Half<Format>(x)) == bits;
}

template <class Format>
void checkEveryHalf(int fractionBits) {
  const u32 infinity = 0x7fffU >> fractionBits << fractionBits;
  const auto widensTo = [](u32 bits, f32 x) {
    const auto half = opaque(static_cast<Format>(bits));
    return same(cast<f32>(half), x) && same<f32>(cast<f32>(splat<8>(half))[5], x) &&
           same<f32>(std::bit_cast<Half<Format>>(half), x);
  };
  for (u32 bits = 0; bits < infinity; ++bits) {
    const f64 value = valueOf(bits, fractionBits), tie = (value + valueOf(bits + 1, fractionBits)) / 2;
    ASSERT_TRUE(widensTo(bits, value) && widensTo(bits | 0x8000U, -value)) << bits;
    ASSERT_TRUE(narrowsTo<Format>(bits, f32(value)) && narrowsTo<Format>(bits + bits % 2, f32(tie)) &&
                narrowsTo<Format>(bits, std::nextafter(f32(tie), 0.0F)) &&
                narrowsTo<Format>(bits + 1, std::nextafter(f32(tie), kInf<f32>)) &&
                narrowsTo<Format>(bits, std::nextafter(tie, 0.0)) &&
                narrowsTo<Format>(bits + 1, std::nextafter(tie, kInf<f64>)))
        << bits;
  }
  EXPECT_TRUE(widensTo(infinity, kInf<f32>) && widensTo(infinity + 1, kNan<f32>));
  EXPECT_TRUE(narrowsTo<Format>(infinity, kInf<f32>) && narrowsTo<Format>(infinity, 1e300));
  for (const u32 nan : {0x7f800001U, 0x7fffffffU, 0xffffffffU})
    EXPECT_GT(cast<Format>(opaque(std::bit_cast<f32>(nan))) & 0x7fffU, infinity);
}

TEMPLATE_TEST(Elementwise, EveryHalfWidensExactlyAndIsRoundedToTheNearest) {
  checkEveryHalf<f16>(10);
  checkEveryHalf<bf16>(7);
}

TEMPLATE_TEST(Elementwise, CastsSaturate) {
  EXPECT_GIVES(kMax, cast<i64>, 0x1p63);
  EXPECT_GIVES(kMin, cast<i64>, -kInf<f32>);
  EXPECT_GIVES(0, cast<i32>, kNan<f32>);
  EXPECT_GIVES(-2, cast<i32>, -2.9);
  EXPECT_GIVES(2147483647, cast<i32>, 3e9F);
  EXPECT_GIVES(u8{255}, cast<u8>, 300.0F);
  EXPECT_GIVES(u8{0}, cast<u8>, kNan<f64>);
  EXPECT_GIVES(u8{44}, cast<u8>, 300);
  EXPECT_GIVES(200.0F, cast<f32>, u8{200});
  EXPECT_GIVES(i8{-128}, cast<i8>, -300.0F);
  EXPECT_GIVES(i8{127}, cast<i8>, 127.5);
  EXPECT_GIVES(i8{0}, cast<i8>, kNan<f32>);
}

TEMPLATE_TEST(Elementwise, DivisionRoundsDownAndNeverTraps) {
  EXPECT_GIVES(-4L, floorDiv, -7L, 2L);
  EXPECT_GIVES(-4, floorDiv, 7, -2);
  EXPECT_GIVES(0, floorDiv, 7, 0);
  EXPECT_GIVES(kMin, floorDiv, kMin, -1L);
  EXPECT_GIVES(u8{0}, floorDiv, u8{9}, u8{0});
  EXPECT_GIVES(u8{0}, floorDiv, u8{9}, u8{255});
  EXPECT_GIVES(9.0, floorDiv, 1.0, 0.1);
  EXPECT_GIVES(-kInf<f32>, floorDiv, -1.0F, 0.0F);
  EXPECT_GIVES(-1, mod, 7, -2);
  EXPECT_GIVES(0L, mod, 7L, 0L);
  EXPECT_GIVES(0L, mod, kMin, -1L);
  EXPECT_GIVES(0.5F, mod, -7.5F, 2.0F);
  EXPECT_GIVES(kNan<f64>, mod, 1.0, 0.0);
}

template <class T>
void checkFloatDivision() {
  const auto check = [](T a, T b) {
    EXPECT_TRUE(same<T>(mod(splat<4>(a), splat<4>(b))[1], division::floatRemainder(a, b)) &&
                same<T>(floorDiv(splat<4>(a), splat<4>(b))[1], division::floatQuotient(a, b)))
        << a << " over " << b;
  };
  using Limits = std::numeric_limits<T>;
  const T edges[] = {0, 1, T(0.1), 3, Limits::denorm_min(), Limits::min(), Limits::max(), kInf<T>, kNan<T>};
  for (const T a : edges) {
    for (const T b : edges) check(a, b), check(-a, b), check(a, -b), check(-a, -b);
  }
  Random random;
  for (int i = 0; i < 20000; ++i) {
    // Quotients that round to a whole number, on both sides of the largest that is divided in vectors.
    const T b = T(random.uniform(-3, 3)),
            multiple = b * T(std::floor(std::exp2(random.uniform(0, Limits::digits + 2))));
    for (const T a : {multiple, -multiple, std::nextafter(multiple, T(0)), T(random.uniform(-9, 9))})
      check(a, b);
  }
}

TEMPLATE_TEST(Elementwise, FloatDivisionInVectorsIsExact) {
  checkFloatDivision<f32>();
  checkFloatDivision<f64>();
}

TEMPLATE_TEST(Elementwise, IntegerPowers) {
  EXPECT_GIVES(-243L, pow, -3L, 5L);
  EXPECT_GIVES(0, pow, 2, 32);
  EXPECT_GIVES(0, pow, 2, -1);
  EXPECT_GIVES(-1, pow, -1, -3);
  EXPECT_GIVES(1L, pow, 0L, 0L);
  EXPECT_GIVES(u8{243}, pow, u8{3}, u8{5});
}

TEMPLATE_TEST(Elementwise, NanAndSigns) {
  EXPECT_GIVES(kNan<f32>, maximum, kNan<f32>, 1.0F);
  EXPECT_GIVES(kNan<f32>, maximum, 1.0F, kNan<f32>);
  EXPECT_GIVES(kNan<f64>, minimum, kNan<f64>, 1.0);
  EXPECT_GIVES(kNan<f64>, minimum, 1.0, kNan<f64>);
  EXPECT_GIVES(kNan<f32>, sign, kNan<f32>);
  EXPECT_GIVES(0.0, sign, -0.0);
  EXPECT_GIVES(-1L, sign, -5L);
  EXPECT_GIVES(u8{1}, sign, u8{200});
  EXPECT_GIVES(5, abs, -5);
  EXPECT_GIVES(u8{255}, neg, u8{1});
  EXPECT_GIVES(2.0F, round, 2.5F);
  EXPECT_GIVES(-0.0, ceil, -0.5);
  EXPECT_GIVES(0.0, guardedMul, 0.0, kNan<f64>);
  EXPECT_GIVES(kNan<f64>, guardedMul, kInf<f64>, 0.0);
}

TEMPLATE_TEST(Elementwise, BoolsAreZeroOrOne) {
  EXPECT_GIVES(u8{1}, notEqual, kNan<f32>, kNan<f32>);
  EXPECT_GIVES(u8{0}, equal, kNan<f64>, kNan<f64>);
  EXPECT_GIVES(u8{1}, less, u8{1}, u8{200});
  EXPECT_GIVES(u8{1}, lessEqual, 3L, 3L);
  EXPECT_GIVES(u8{0}, bitXor, u8{1}, u8{1});
  EXPECT_GIVES(2.0, select, u8{1}, 2.0, 3.0);
  EXPECT_GIVES(3, select, u8{0}, 2, 3);
}

TEMPLATE_TEST(Elementwise, Polygamma) {
  // From SciPy.
  constexpr f64 kCases[][3] = {{0, 0.3, -3.502524222200133}, {0, -2.3, 3.3173231575618236},
                               {1, 25, 0.04081066325722558}, {1, -2.3, 14.725912160961292},
                               {2, -2.3, 68.71379252927028}, {5, 0.3, 164634.84609922304}};
  for (const auto& [n, x, expected] : kCases)
    EXPECT_NEAR(polygamma(n, x) / expected, 1, 1e-14) << n << " " << x;
  EXPECT_GIVES(-kInf<f64>, polygamma, 0.0, 0.0);
  EXPECT_GIVES(kInf<f32>, polygamma, 1.0F, -3.0F);
  EXPECT_GIVES(0.0, polygamma, 1.0, kInf<f64>);
}

TEMPLATE_TEST(Elementwise, OneBitOfInputFlipsHalfOfTheHash) {
  EXPECT_GIVES(hash(3, 4), hash, 3L, 4L);
  constexpr i64 kTrials = 1000;
  for (unsigned bit = 0; bit < 64; ++bit) {
    const i64 flip = i64(u64{1} << bit);
    f64 byKey = 0;
    f64 byCounter = 0;
    for (i64 i = 0; i < kTrials; ++i) {
      byKey += std::popcount(u64(hash(7, i) ^ hash(7 ^ flip, i)));
      byCounter += std::popcount(u64(hash(7, i) ^ hash(7, i ^ flip)));
    }
    EXPECT_NEAR(byKey / kTrials, 32, 1) << bit;
    EXPECT_NEAR(byCounter / kTrials, 32, 1) << bit;
  }
}

}  // namespace
}  // namespace kn::test
