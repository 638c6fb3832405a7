#include <algorithm>
#include <vector>

#include "codegen_templates/cpu/routines/conv.h"
#include "codegen_templates/cpu/routines/pool.h"
#include "tests/templates/support.h"

namespace kn::test {
namespace {

WindowAxis axisOf(i64 input, i64 kernel, i64 stride = 1, i64 padding = 0, i64 dilation = 1) {
  const i64 output = maximum(floorDiv(input + 2 * padding - (kernel - 1) * dilation - 1, stride) + 1, 0);
  return {input, output, kernel, stride, padding, dilation};
}

WindowGeometry randomGeometry(Random& random) {
  const auto axis = [&](i64 largest) {
    if (random.between(0, 2) == 0) return axisOf(random.between(1, largest), 3, 1, 1);
    return axisOf(random.between(0, largest), random.between(1, 4), random.between(1, 3),
                  random.between(0, 2), random.between(1, 2));
  };
  const i64 groups = random.between(1, 3);
  const i64 rank = random.between(1, 3);
  const i64 channels = rank < 3 && random.between(0, 2) != 0 ? 7 : 1;
  return {random.between(0, 3),
          groups * random.between(1, channels),
          groups * random.between(1, channels),
          groups,
          rank > 2 ? axis(5) : WindowAxis{},
          rank > 1 ? axis(12) : WindowAxis{},
          axis(rank > 1 ? 40 : 400)};
}

/// Calls `visit(output pixel, tap, input pixel)` for the taps that lie inside the image, in order.
template <class Visit>
void forEachTap(const WindowGeometry& g, Visit visit) {
  for (i64 pixel = 0; pixel < outputPixels(g); ++pixel) {
    for (i64 tap = 0; tap < tapCount(g); ++tap) {
      i64 pixelRest = pixel;
      i64 tapRest = tap;
      i64 input = 0;
      i64 scale = 1;
      bool inside = true;
      for (const WindowAxis& axis : {g.width, g.height, g.depth}) {
        const i64 place =
            pixelRest % axis.output * axis.stride + tapRest % axis.kernel * axis.dilation - axis.padding;
        inside &= place >= 0 && place < axis.input;
        input += place * scale;
        scale *= axis.input;
        pixelRest /= axis.output;
        tapRest /= axis.kernel;
      }
      if (inside) visit(pixel, tap, input);
    }
  }
}

/// An input, a filter and an output; or the gradients of those.
template <class T>
struct Tensors {
  /// Without a source of random numbers, they are full of NaN.
  template <class... Source>
  explicit Tensors(const WindowGeometry& g, Source&... random)
      : x(g.batch * g.inputChannels * inputPixels(g), random...),
        filter(g.outputChannels * g.inputChannels / g.groups * tapCount(g), random...),
        y(g.batch * g.outputChannels * outputPixels(g), random...) {}

  template <class F>
  bool matches(const Tensors& other, F equal) const {
    return equal(x, other.x) && equal(filter, other.filter) && equal(y, other.y);
  }

  Fenced<T> x, filter, y;
};

/// Computes each tensor of `to` from the other two of `from`.
template <class T>
void convolve(Team team, const WindowGeometry& g, i64 quota, const Tensors<T>& from, const Tensors<T>& to) {
  const Fenced<u8> forward(convWinogradScratchBytes<i64>(from.filter.size(), outputPixels(g), g.inputChannels,
                                                         team.workers, sizeof(T), quota));
  conv(team, g, from.x.data(), from.filter.data(), to.y.data(), quota, forward.data());
  quota = minimum(quota, kThresholds.convQuota);
  const Fenced<u8> scratch(
      convScratchBytes<i64>(from.filter.size(), outputPixels(g), team.workers, sizeof(T), quota));
  convInputGradient(team, g, from.y.data(), from.filter.data(), to.x.data(), quota, scratch.data());
  const Fenced<u8> more(convFilterGradientScratchBytes<i64>(from.filter.size(), outputPixels(g), team.workers,
                                                            sizeof(T), quota));
  convFilterGradient(team, g, from.x.data(), from.y.data(), to.filter.data(), quota, more.data());
}

template <class T>
void convolveNaively(const WindowGeometry& g, const Tensors<T>& from, const Tensors<T>& to) {
  for (const Fenced<T>* tensor : {&to.x, &to.filter, &to.y}) std::fill(tensor->begin(), tensor->end(), 0);
  const i64 inputs = g.inputChannels / g.groups;
  forEachTap(g, [&](i64 pixel, i64 tap, i64 place) {
    for (i64 image = 0; image < g.batch; ++image) {
      for (i64 out = 0; out < g.outputChannels; ++out) {
        const i64 first = image * g.inputChannels + out / (g.outputChannels / g.groups) * inputs;
        const i64 y = (image * g.outputChannels + out) * outputPixels(g) + pixel;
        for (i64 in = 0; in < inputs; ++in) {
          const i64 x = (first + in) * inputPixels(g) + place;
          const i64 filter = (out * inputs + in) * tapCount(g) + tap;
          to.y[y] += from.x[x] * from.filter[filter];
          to.x[x] += from.y[y] * from.filter[filter];
          to.filter[filter] += from.x[x] * from.y[y];
        }
      }
    }
  });
}

template <class T>
bool convolvesRightly(const WindowGeometry& g, i64 quota, Workers& workers) {
  Random random;
  const Tensors<T> given(g, random);
  const Tensors<T> expected(g);
  const Tensors<T> found(g);
  convolveNaively(g, given, expected);
  convolve(workers.team(2), g, quota, given, found);
  if (!found.matches(expected, [](auto& a, auto& b) { return std::equal(a.begin(), a.end(), b.begin()); }))
    return false;
  fillInexactly(given.x, random);
  fillInexactly(given.y, random);
  convolve(Team{}, g, quota, given, expected);
  convolve(workers.team(3), g, quota, given, found);
  return found.matches(expected, identical<T>);
}

TEMPLATE_TEST(Conv, RandomGeometries) {
  Workers workers;
  Random random;
  for (int i = 0; i < 400; ++i) {
    const WindowGeometry g = randomGeometry(random);
    const i64 quota = i % 2 == 0 ? kThresholds.convQuota : kThresholds.minConvQuota;
    ASSERT_TRUE(convolvesRightly<f32>(g, quota, workers) && convolvesRightly<f64>(g, quota, workers)) << i;
  }
}

TEMPLATE_TEST(Conv, WinogradsMethodAndSharedBands) {
  Workers workers;
  const WindowGeometry cases[] = {{1, 32, 33, 1, {}, axisOf(7, 3, 1, 1), axisOf(7, 3, 1, 1)},
                                  {5, 37, 32, 1, {}, axisOf(8, 3), axisOf(6, 3, 1, 2)},
                                  {1, 33, 32, 1, {}, axisOf(9, 3, 1, 1), axisOf(71, 3)},
                                  {1, 260, 32, 1, {}, axisOf(1, 3, 1, 1), axisOf(40, 3, 1, 1)},
                                  {1, 4, 300, 1, {}, axisOf(9, 3, 2, 1), axisOf(9, 3, 2, 1)}};
  constexpr i64 kAmple = 16 << 20;
  for (const WindowGeometry& g : cases)
    EXPECT_TRUE(convolvesRightly<f32>(g, kAmple, workers) && convolvesRightly<f64>(g, kAmple, workers))
        << &g - cases;
}

TEMPLATE_TEST(Conv, BothSidesOfEachThreshold) {
  constexpr Thresholds kAt = kThresholds;
  const WindowAxis same = axisOf(7, 3, 1, 1);
  const auto row = [](i64 pixels) { return axisOf(pixels, 3, 1, 1); };
  std::vector<WindowGeometry> cases;
  for (const i64 channels : around({kAt.minWinogradChannels}))
    cases.push_back({2, channels, channels, 1, {}, same, same});
  for (const i64 pixels : around({kAt.minWinogradPixels, 2 * kAt.winogradBlockColumns}))
    cases.push_back({1, kAt.minWinogradChannels, kAt.minWinogradChannels, 1, {}, row(1), row(pixels)});
  // Each of these images is one block of 16 tiles, with 16 points for each channel of each.
  for (const i64 batch : around({kAt.winogradInputBytes / (16 * 16 * 64 * 8)}))
    cases.push_back({batch, 64, 32, 1, {}, same, same});
  for (const i64 pixels : around({kAt.blockPixels})) cases.push_back({2, 3, 2, 1, {}, row(2), row(pixels)});
  for (const i64 rows : around({kAt.fewBlockRows})) cases.push_back({1, 1, 2, 1, {}, {}, axisOf(300, rows)});
  for (const i64 outputs : around({kAt.bandOutputs})) cases.push_back({1, 19, outputs, 1, {}, same, same});
  for (const i64 batch : around({kAt.maxFilterParts})) cases.push_back({batch, 2, 3, 1, {}, same, same});
  // A row of a block takes 9 cache lines of f64 here.
  const WindowAxis strided = axisOf(19, 3, 3, 1);
  for (const i64 channels : around({kAt.depthwiseBytes / (9 * 9 * kCacheLine)}))
    cases.push_back({2, channels, channels, channels, {}, strided, strided});
  Workers workers;
  for (const WindowGeometry& g : cases) {
    for (const i64 quota : {i64{16} << 20, kAt.minConvQuota})
      EXPECT_TRUE(convolvesRightly<f32>(g, quota, workers) && convolvesRightly<f64>(g, quota, workers))
          << &g - cases.data();
  }
}

TEMPLATE_TEST(Conv, DepthwiseWithAndWithoutPatches) {
  Random random;
  const auto axis = [&](i64 largest) {
    return axisOf(random.between(1, largest), random.between(1, 5), random.between(1, 2),
                  random.between(0, 5), random.between(1, 2));
  };
  std::vector<WindowGeometry> cases;
  for (int i = 0; i < 150; ++i) cases.push_back({2, 3, 3, 3, {}, axis(i < 20 ? 200 : 12), axis(70)});
  for (int i = 0; i < 60; ++i) {
    WindowAxis depth = axis(6);
    if (i % 3 == 0) depth = axisOf(7, 2, 3, 2);
    cases.push_back({2, 1 + i % 2, 1 + i % 2, 1 + i % 2, depth, axis(9), axis(20)});
  }
  for (const i64 taps : around({kThresholds.maxDepthwiseTaps, 2 * kThresholds.maxDepthwiseTaps})) {
    cases.push_back({2, 2, 2, 2, {}, {}, axisOf(199, taps)});
    cases.push_back({1, 1, 1, 1, {}, axisOf(140, taps, 2), axisOf(5, 2)});
  }
  // Long rows are cut into strips, unless the quota is too small even for one.
  for (int i = 0; i < 30; ++i) cases.push_back({1, 1, 1, 1, {}, axis(7), axis(4000)});
  for (const i64 length : around({kThresholds.depthwiseBytes / 8, kThresholds.depthwiseBytes / 4}))
    cases.push_back({1, 2, 2, 2, {}, {}, axisOf(length - 3, 4, 1, 3)});
  Workers workers;
  for (const WindowGeometry& g : cases) {
    for (const i64 quota : {kThresholds.convQuota, kThresholds.minConvQuota})
      ASSERT_TRUE(convolvesRightly<f32>(g, quota, workers) && convolvesRightly<f64>(g, quota, workers))
          << &g - cases.data();
  }
}

TEMPLATE_TEST(Conv, ADepthwiseInfinityReachesOnlyWhatItTouches) {
  const WindowGeometry g = {1, 2, 2, 2, {}, axisOf(7, 3, 2), axisOf(7, 3, 2)};
  Random random;
  const Tensors<f32> given(g, random), expected(g), found(g);
  for (const Fenced<f32>* tensor : {&given.x, &given.filter, &given.y}) std::ranges::fill(*tensor, 1);
  given.x[6] = given.filter[13] = kInf<f32>;
  convolveNaively(g, given, expected);
  convolve(Team{}, g, kThresholds.convQuota, given, found);
  EXPECT_TRUE(found.matches(expected, [](auto& a, auto& b) { return std::ranges::equal(a, b); }));
}

TEMPLATE_TEST(Conv, AnInfinityStaysOne) {
  Workers workers;
  for (const i64 channels : around({kThresholds.minWinogradChannels})) {
    // It lies in the first of several images, which one worker takes together.
    const WindowGeometry g = {4, channels, channels, 1, {}, axisOf(9, 3), axisOf(9, 3)};
    Random random;
    const Tensors<f32> given(g, random), expected(g), found(g);
    std::ranges::fill(given.filter, 1);
    given.x[40] = kInf<f32>;
    convolveNaively(g, given, expected);
    convolve(workers.team(2), g, 16 << 20, given, found);
    EXPECT_TRUE(std::ranges::equal(found.y, expected.y)) << channels;
  }
}

TEMPLATE_TEST(Conv, AGuardedFilterGradientLeavesOutWhatHasNoSlope) {
  const WindowGeometry g = {3, 4, 6, 2, axisOf(3, 2), axisOf(7, 3, 2, 1), axisOf(9, 2, 1, 1, 2)};
  Random random;
  const Tensors<f32> given(g, random), expected(g), found(g);
  std::fill_n(given.y.begin(), given.y.size() / g.batch, 0);
  convolveNaively(g, given, expected);
  std::fill_n(given.x.begin(), given.x.size() / g.batch, kNan<f32>);
  const i64 quota = kThresholds.convQuota;
  const Fenced<u8> scratch(
      convFilterGradientScratchBytes<i64>(given.filter.size(), outputPixels(g), 1, sizeof(f32), quota));
  guardedConvFilterGradient(Team{}, g, given.x.data(), given.y.data(), found.filter.data(), quota,
                            scratch.data());
  EXPECT_TRUE(std::ranges::equal(found.filter, expected.filter));
}

TEMPLATE_TEST(Conv, ManyChannelsOrTaps) {
  Workers workers;
  const WindowAxis same = axisOf(16, 3, 1, 1);
  const WindowGeometry cases[] = {
      {4, 16, 32, 1, {}, same, same},         {2, 70, 50, 2, {}, axisOf(6, 3), axisOf(7, 3)},
      {2, 40, 40, 40, {}, same, same},        {2, 2, 3, 1, {}, {}, axisOf(700, 300)},
      {2, 2, 2, 2, {}, {}, axisOf(700, 300)}, {2, 0, 3, 1, {}, same, same}};
  for (const WindowGeometry& g : cases) {
    for (const i64 quota : {kThresholds.convQuota, kThresholds.minConvQuota}) {
      EXPECT_TRUE(convolvesRightly<f32>(g, quota, workers) && convolvesRightly<f64>(g, quota, workers))
          << &g - cases;
    }
  }
}

template <class T>
bool findsFirstMaxima(const WindowGeometry& g, Workers& workers, Random& random) {
  const i64 planes = g.batch * g.inputChannels;
  const Fenced<T> x(planes * inputPixels(g), random);
  if constexpr (std::is_floating_point_v<T>) {
    for (T& value : x) value = value == 4 ? kNan<T> : value < 0 ? -kInf<T> : value;
  }
  std::vector<i64> expected(planes * outputPixels(g), -1);
  forEachTap(g, [&](i64 pixel, i64, i64 place) {
    for (i64 plane = 0; plane < planes; ++plane) {
      const T* image = x.data() + plane * inputPixels(g);
      i64& best = expected[plane * outputPixels(g) + pixel];
      if (best < 0 || (!__builtin_isnan(f64(image[best])) && !(image[place] <= image[best]))) best = place;
    }
  });
  const Fenced<i64> found(planes * outputPixels(g));
  windowArgmax(workers.team(2), g, x.data(), found.data());
  return std::equal(found.begin(), found.end(), expected.begin());
}

TEMPLATE_TEST(WindowArgmax, RandomGeometries) {
  Workers workers;
  Random random;
  for (int i = 0; i < 400; ++i) {
    WindowGeometry g = randomGeometry(random);
    if (i % 4 == 0) {
      g.height = axisOf(random.between(2, 9), 2, 2, random.between(0, 1));
      g.width = axisOf(random.between(2, 50), 2, 2, random.between(0, 1));
    }
    ASSERT_TRUE(findsFirstMaxima<f32>(g, workers, random) && findsFirstMaxima<u8>(g, workers, random)) << i;
  }
}

}  // namespace
}  // namespace kn::test
