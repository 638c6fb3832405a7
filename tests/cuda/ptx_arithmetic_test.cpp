#include <bit>
#include <cfenv>
#include <cmath>
#include <cstring>
#include <random>

#include "tests/cuda/standin_fixture.h"

// The same C++ runs here and, through NVRTC, in the stand-in: in whole warps, and in a lone thread.

#define ON_BOTH(name, ...) \
  __VA_ARGS__              \
  const std::string name = #__VA_ARGS__;

namespace kiln::standin {
namespace {

using Bits = unsigned long long;

ON_BOTH(
    kIntegers,
    template <class T> Bits* integers(T a, T b, Bits* out) {
      const Bits wide = a;
      const int shift = b & (sizeof(T) * 8 - 1);
      const T divisor = b == 0 || b == T(-1) ? 3 : b;
      const Bits results[] = {Bits(T(wide + b)),
                              Bits(T(wide - b)),
                              Bits(T(wide * b)),
                              wide * b,
                              Bits(a / divisor),
                              Bits(a % divisor),
                              Bits(a / 7),
                              Bits(a % 1000),
                              Bits(a >> shift),
                              Bits(T(wide << shift)),
                              Bits((a & b) ^ (~a | 5)),
                              Bits(a < b ? a : b),
                              Bits(a < b ? b : a),
                              Bits(a <= b) + 2 * (a == b),
                              Bits(T(a < 0 ? -wide : wide)),
                              Bits(a >> 3 & 15),
                              Bits((long long)(float(a) / 4)),
                              Bits((long long)(double(a) / 4))};
      for (const Bits result : results) *out++ = result;
      return out;
    } Bits* allIntegers(Bits a, Bits b, Bits* out) {
      out = integers<signed char>(a, b, integers<unsigned char>(a, b, out));
      out = integers<short>(a, b, integers<unsigned short>(a, b, out));
      out = integers<int>(a, b, integers<unsigned>(a, b, out));
      out = integers<long long>(a, b, integers<Bits>(a, b, out));
      *out++ = unsigned(a) << (b & 31) | unsigned(a) >> (-b & 31);
      *out++ = a << 23 | a >> 41;
      return out;
    })

using std::acos, std::asinh, std::atan2, std::cbrt, std::ceil, std::copysign, std::cos, std::erf, std::erfc,
    std::exp, std::expm1, std::fabs, std::floor, std::fma, std::fmax, std::fmin, std::fmod, std::lgamma,
    std::log, std::log1p, std::pow, std::rint, std::round, std::sin, std::sqrt, std::tan, std::tanh,
    std::trunc;

ON_BOTH(
    kFloats,
    template <class T> T* exactFloats(T a, T b, T* out) {
      const T results[] = {a + b,
                           a - b,
                           a * b,
                           a / b,
                           fma(a, b, a),
                           sqrt(a),
                           -a,
                           fabs(a),
                           fmin(a, b),
                           fmax(a, b),
                           copysign(a, b == b ? b : T(1)),
                           floor(a),
                           ceil(a),
                           trunc(a),
                           rint(a),
                           round(a),
                           fmod(a, b),
                           T(a < b),
                           T(!(a >= b)),
                           T(a != b),
                           T(a == b),
                           T(float(a))};
      for (const T result : results) *out++ = result;
      return out;
    } template <class T>
    T* libraryFloats(T a, T b, T* out) {
      const T results[] = {exp(a),      log(a),  log1p(a), expm1(a), pow(a, b), sin(a),
                           cos(a),      tan(a),  tanh(a),  erf(a),   erfc(a),   lgamma(fabs(a) + 3),
                           atan2(a, b), cbrt(a), acos(a),  asinh(a)};
      for (const T result : results) *out++ = result;
      return out;
    })

class PtxArithmetic : public StandinFixture {
 protected:
  /// Runs `function` on every pair of inputs, and passes each result to `check` beside the host's.
  template <class T, class Check>
  void compare(const std::string& source, const char* name, T* (*function)(T, T, T*),
               const std::vector<T>& inputs, Check check) {
    const size_t width = [&] {
      std::array<T, 256> results;
      return function(1, 1, results.data()) - results.data();
    }();
    load(source + fmt::format(R"(
      KERNEL pairs(const {0}* in, int count, {0}* out) {{
        for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count * count; i += gridDim.x * blockDim.x)
          {1}(in[i / count], in[i % count], out + i * {2});
      }})",
                              std::is_same_v<T, Bits> ? "Bits"
                              : sizeof(T) == 4        ? "float"
                                                      : "double",
                              name, width));
    const size_t count = inputs.size();
    std::vector<T> expected(width);
    for (const LaunchShape shape : {LaunchShape{3, 80}, LaunchShape{1, 1}}) {
      const Address out = allocate(count * count * width * sizeof(T));
      ASSERT_EQ(launch("pairs", shape, upload(inputs), static_cast<int>(count), out), kSuccess);
      const std::vector<T> actual = download<T>(out, count * count * width);
      for (size_t i = 0; i < actual.size(); ++i) {
        const T a = inputs[i / width / count];
        const T b = inputs[i / width % count];
        if (i % width == 0) function(a, b, expected.data());
        ASSERT_TRUE(check(actual[i], expected[i % width]))
            << "result " << i % width << " of " << a << " and " << b << " is " << actual[i] << ", not "
            << expected[i % width];
      }
    }
  }

  template <class T>
  void compareFloats() {
    using Limits = std::numeric_limits<T>;
    const std::vector<T> inputs = {0,
                                   -T{0},
                                   1,
                                   -1,
                                   0.5,
                                   2.5,
                                   -3.5,
                                   T(0.1),
                                   T(-0.77),
                                   3,
                                   T(7.25),
                                   T(41.3),
                                   T(-80.1),
                                   T(123456.789),
                                   T(3e12),
                                   T(1e-20),
                                   Limits::max(),
                                   Limits::min(),
                                   Limits::denorm_min() * 5,
                                   Limits::infinity(),
                                   -Limits::infinity(),
                                   Limits::quiet_NaN()};
    const auto isSame = [](T actual, T expected) {
      return actual == expected || (std::isnan(actual) && std::isnan(expected));
    };
    compare(kFloats, "exactFloats", exactFloats<T>, inputs, isSame);
    // NVIDIA documents errors of up to 6 units in the last place for these.
    compare(kFloats, "libraryFloats", libraryFloats<T>, inputs, [&](T actual, T expected) {
      return isSame(actual, expected) ||
             fabs(actual - expected) <= 6 * (Limits::epsilon() * fabs(expected) + Limits::denorm_min());
    });
  }
};

TEST_F(PtxArithmetic, IntegersOfEveryWidth) {
  std::vector<Bits> inputs = {
      0, 1, 2, 31, 127, 128, 255, 0x8000, 0x7fffffff, 0x80000000, Bits{1} << 63, ~Bits{0}, -Bits{77}};
  std::mt19937_64 random(1);
  while (inputs.size() < 24) inputs.push_back(random());
  compare("using Bits = unsigned long long;" + kIntegers, "allIntegers", allIntegers, inputs,
          std::equal_to());
}

TEST_F(PtxArithmetic, SinglePrecision) { compareFloats<float>(); }

TEST_F(PtxArithmetic, DoublePrecision) { compareFloats<double>(); }

TEST_F(PtxArithmetic, TheHostsModeNeitherMattersNorChanges) {
  load("KERNEL divide(double* x) { x[0] /= x[1]; }");
  const Address values = upload<double>({1, 3});
  launch("divide", {}, values);
  std::fesetround(FE_UPWARD);
  const double third = download<double>(values, 1)[0];
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(third, 0x1.5555555555555p-2);
}

TEST_F(PtxArithmetic, IntrinsicsAndConversions) {
  load(R"(
    KERNEL intrinsics(long long x, float third, float nan, long long* out) {
      *out++ = __popcll(x);
      *out++ = __clzll(x);
      *out++ = __ffsll(x);
      *out++ = __brev(x);
      *out++ = __byte_perm(x, x >> 32, 0x4150);
      *out++ = __mul64hi(x, -x);
      *out++ = __float_as_int(__fadd_ru(1, third)) - __float_as_int(__fadd_rd(1, third));
      *out++ = __float2int_rz(third * 1e20f);
      *out++ = __float2uint_rn(-third * 9);
      *out++ = __float2int_rz(nan);
      *out++ = __float2ll_rz(nan);
      *out++ = __dp4a(int(x), 0x01ff0002, 1000);
      *out++ = __dp2a_hi(unsigned(x), 0x0201ffffu, 0u);
      for (float value : {third, third * 3e5f, third * -1e-6f}) {
        unsigned short half, brain;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
        asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(brain) : "f"(value));
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
        *out++ = half;
        *out++ = brain;
        *out++ = __float_as_uint(value);
      }
    })");
  const std::vector<int64_t> expected = {20,
                                         27,
                                         5,
                                         0x0f7b3d51,
                                         0x12de00f0,
                                         -344,  // Bits.
                                         1,
                                         INT32_MAX,
                                         0,
                                         0,
                                         INT64_MIN,  // Rounding and clamping.
                                         1000 - 16 * 2 + 68 - 118,
                                         0xdef0 + 2 * 0x8abc,  // Dot products.
                                         0x3555,
                                         0x3eab,
                                         0x3eaaa000,
                                         0x7c00,
                                         0x47c3,
                                         0x7f800000,
                                         0x8006,
                                         0xb4b3,
                                         0xb4c00000};
  const Address out = allocate(expected.size() * 8);
  launch("intrinsics", {}, int64_t{0x128abcdef0}, 1.0F / 3, NAN, out);
  EXPECT_EQ(download<int64_t>(out, expected.size()), expected);
}

}  // namespace
}  // namespace kiln::standin
