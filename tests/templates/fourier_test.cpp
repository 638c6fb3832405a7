#include "codegen_templates/cpu/routines/fourier.h"

#include <array>
#include <cmath>
#include <complex>
#include <numbers>

#include "tests/templates/support.h"

namespace kn::test {
namespace {

using WideComplex = std::complex<long double>;

enum class Transform : u8 { Complex, Real, RealAdjoint };
constexpr Transform kTransforms[] = {Transform::Complex, Transform::Real, Transform::RealAdjoint};

/// One call on random data, with no more memory than the plan asks for.
template <class T>
struct TransformCall {
  TransformCall(Transform kind, i64 outer, i64 n, i64 inner, int workers)
      : kind(kind), outer(outer), n(n), inner(inner) {
    Random random;
    fillInexactly(re, random);
    fillInexactly(im, random);
    const bool isReal = kind != Transform::Complex;
    const fourier::Plan<i64> plan = fourier::planFor(n, isReal);
    const auto bytesFor = [&](i64 lines) {
      return fourier::workspaceFor<i64>(plan, lines, workers, sizeof(T)).totalBytes;
    };
    const Fenced<T> table(tableElements(plan));
    const Fenced<u8> scratch(bytesFor(outer * inner));
    Workers pool;
    const Team team = pool.team(workers);
    twiddles(team, n, isReal, table.data(), Fenced<u8>(bytesFor(1)).data());
    if (kind == Transform::Complex)
      fft(team, outer, n, inner, re.data(), im.data(), table.data(), toRe.data(), toIm.data(),
          scratch.data());
    if (kind == Transform::Real)
      rfft(team, outer, n, inner, re.data(), table.data(), toRe.data(), toIm.data(), scratch.data());
    if (kind == Transform::RealAdjoint)
      rfftAdjoint(team, outer, n, inner, re.data(), im.data(), table.data(), toRe.data(), scratch.data());
  }

  /// The worst error of some points of each line, against the definition, in ulps of a typical point.
  double error() const {
    constexpr i64 kSamples = 12;
    std::vector<WideComplex> roots(n);
    for (i64 k = 0; k < n; ++k) roots[k] = std::polar(1.0L, -2 * std::numbers::pi_v<long double> * k / n);
    Random random;
    double worst = 0;
    for (i64 line = 0; line < outer * inner; ++line) {
      const auto at = [&](i64 k, i64 points) { return (line / inner * points + k) * inner + line % inner; };
      for (i64 sample = 0; sample < minimum(made, kSamples); ++sample) {
        const i64 k = made <= kSamples || sample == 0 ? sample
                      : sample == 1                   ? made - 1
                                                      : random.between(0, made - 1);
        WideComplex sum;
        for (i64 j = 0; j < given; ++j) {
          const T part = kind == Transform::Real ? 0 : im[at(j, given)];
          sum +=
              WideComplex(re[at(j, given)], kind == Transform::RealAdjoint ? -part : part) * roots[j * k % n];
        }
        const WideComplex found(toRe[at(k, made)],
                                kind == Transform::RealAdjoint ? sum.imag() : toIm[at(k, made)]);
        const double ulps = std::abs(found - sum) / std::sqrt(given) / std::numeric_limits<T>::epsilon();
        worst = std::isnan(ulps) ? kInf<double> : std::max(worst, ulps);
      }
    }
    return worst;
  }

  Transform kind;
  i64 outer, n, inner;
  i64 given = kind == Transform::RealAdjoint ? n / 2 + 1 : n;
  i64 made = kind == Transform::Real ? n / 2 + 1 : n;
  Fenced<T> re{outer * given * inner}, im{re.size()};
  Fenced<T> toRe{outer * made * inner}, toIm{toRe.size()};
};

void expectAccurate(i64 outer, i64 n, i64 inner) {
  const double bound = 2 + 0.6 * std::log2(n);
  for (const Transform kind : kTransforms) {
    SCOPED_TRACE(testing::Message() << "kind " << int(kind) << " of [" << outer << ", " << n << ", " << inner
                                    << "]");
    EXPECT_LE(TransformCall<f32>(kind, outer, n, inner, 2).error(), bound);
    EXPECT_LE(TransformCall<f64>(kind, outer, n, inner, 2).error(), bound);
  }
}

TEMPLATE_TEST(Fourier, TransformsEachShortLengthAloneAndInStrips) {
  for (i64 n = 1; n <= 66; ++n) {
    expectAccurate(1, n, 1);
    expectAccurate(17, n, 1);
    expectAccurate(1, n, 17);
  }
}

TEMPLATE_TEST(Fourier, TakesLinesOfAnyLayout) {
  for (const i64 n : {12, 15, 202}) {
    for (const i64 lines : around({1, kThresholds.minStripLines})) {
      for (const i64 others : {1, 2}) {
        expectAccurate(lines, n, others);
        expectAccurate(others, n, lines);
      }
    }
  }
}

TEMPLATE_TEST(Fourier, IsAccurateOnBothSidesOfEachChangeOfMethod) {
  const i64 radix = kThresholds.maxRadix, lines = kThresholds.minStripLines;
  for (const i64 n : {3 * radix, 4 * radix, 8 * radix, 4 * (radix + 4), 8 * (radix + 4), radix * radix})
    expectAccurate(1, n, 1);
  // A real signal is taken as half as many pairs. The lengths above the thresholds have only small factors.
  for (const i64 pairs : {1, 2}) {
    for (const i64 sixteenths : {16, 18}) {
      expectAccurate(lines, kThresholds.maxTransposedLength * sixteenths / 16 * pairs, 1);
      expectAccurate(1, kThresholds.maxStripLength * sixteenths / 16 * pairs, lines);
      expectAccurate(1, kThresholds.maxUnsharedLength * sixteenths / 16 * pairs, 1);
    }
  }
  expectAccurate(2, 20011, 1);
}

TEMPLATE_TEST(Fourier, GivesTheSameBitsOnAnyNumberOfThreads) {
  for (const auto [outer, n, inner] : {std::array<i64, 3>{100, 96, 1}, {3, 1009, 37}, {2, 80000, 1}}) {
    for (const Transform kind : kTransforms) {
      const TransformCall<f32> alone(kind, outer, n, inner, 1), shared(kind, outer, n, inner, 3);
      EXPECT_TRUE(identical(alone.toRe, shared.toRe) && identical(alone.toIm, shared.toIm)) << n;
    }
  }
}

TEMPLATE_TEST(Fourier, NeedsNoMoreMemoryThanIsKeptForADim) {
  for (i64 n = 1; n < i64{1} << 40; n += 1 + n / 500) {
    for (const i64 length : {n, kThresholds.maxRadix * i64(std::bit_floor<u64>(n))}) {
      for (const bool isReal : {false, true}) {
        const fourier::Plan<i64> plan = fourier::planFor(length, isReal),
                                 bounds = fourier::boundsFor(length, isReal);
        ASSERT_LE(tableElements(plan), tableElements(bounds)) << length;
        ASSERT_LE(gpuTableElements(plan), gpuTableElements(bounds)) << length;
        ASSERT_LE(fourier::workspaceFor<i64>(plan, 5, 3, 4).totalBytes,
                  fourier::workspaceFor<i64>(bounds, 5, 3, 4).totalBytes)
            << length;
      }
    }
  }
}

}  // namespace
}  // namespace kn::test
