#include <algorithm>
#include <vector>

#include "tests/templates/windows.h"

namespace kn::test {
namespace {

TEMPLATE_TEST(Conv, RandomGeometries) {
  Workers workers;
  Random random;
  for (int i = 0; i < 400; ++i) {
    const WindowGeometry g = randomGeometry(random);
    const i64 quota = i % 2 == 0 ? kThresholds.convQuota : kThresholds.minConvQuota;
    ASSERT_TRUE(convolvesRightly<f32>(g, quota, workers) && convolvesRightly<f64>(g, quota, workers)) << i;
  }
}

TEMPLATE_TEST(Conv, WinogradsMethodAndSharedBlocks) {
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
  for (const i64 pixels : around({kAt.minWinogradPixels}))
    cases.push_back({1, kAt.minWinogradChannels, kAt.minWinogradChannels, 1, {}, row(1), row(pixels)});
  // A block has from the least tiles to the most, as the channels allow, and the last may have loose ones
  // too.
  for (const i64 tiles :
       around({kMinWinogradBlockTiles, kWinogradBlockTiles, kWinogradBlockTiles + kMaxLooseTiles}))
    cases.push_back({1, 64, 32, 1, {}, row(1), row(2 * tiles)});
  for (const i64 channels :
       around({kAt.winogradInputBytes / (2 * kMinWinogradBlockTiles * kWinogradPoints * 4)}))
    cases.push_back({2, channels, 32, 1, {}, row(13), row(14)});
  for (const i64 pixels : around({kAt.blockPixels})) cases.push_back({2, 3, 2, 1, {}, row(2), row(pixels)});
  for (const i64 rows : around({kAt.fewBlockRows})) cases.push_back({1, 1, 2, 1, {}, {}, axisOf(300, rows)});
  for (const i64 outputs : around({kAt.maxDirectOutputs, kMaxStripFilters}))
    cases.push_back({1, 19, outputs, 1, {}, same, same});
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

TEMPLATE_TEST(Conv, FewFiltersSlideOverTheInput) {
  Workers workers;
  Random random;
  for (int i = 0; i < 120; ++i) {
    const i64 stride = random.between(1, 2), groups = random.between(1, 5), inputs = i % 2 == 0 ? 1 : 3;
    const i64 outputs = i % 2 == 0 ? 1 : random.between(1, kThresholds.maxDirectOutputs + 1);
    const auto axis = [&](i64 kernel) {
      return axisOf(random.between(1, i < 8 ? 120 : 36), kernel, stride, random.between(0, 4),
                    random.between(1, 3));
    };
    const WindowGeometry g = {2,
                              groups * inputs,
                              groups * outputs,
                              groups,
                              {},
                              axis(3 + 2 * random.between(0, 2)),
                              axis(random.between(1, 7))};
    ASSERT_TRUE(convolvesRightly<f32>(g, kThresholds.convQuota, workers) &&
                convolvesRightly<f64>(g, kThresholds.convQuota, workers))
        << i;
  }
}

TEMPLATE_TEST(Conv, PointwiseInPlaceAndWithLoosePixels) {
  constexpr Thresholds kAt = kThresholds;
  const auto image = [](i64 batch, i64 inputs, i64 outputs, i64 pixels, i64 groups = 1) {
    return WindowGeometry{batch, inputs, outputs, groups, {}, {}, axisOf(pixels, 1)};
  };
  std::vector<WindowGeometry> cases;
  for (i64 pixels = 1; pixels <= 70; ++pixels) cases.push_back(image(2, 140, 22, pixels, 2));
  for (const i64 inputs : around({kAt.depthPerLoosePixel, 2 * kAt.depthPerLoosePixel})) {
    for (const i64 pixels : {49, 50}) cases.push_back(image(1, inputs, 9, pixels));
  }
  for (const i64 pixels : around({kAt.blockPixels, 1024, 2048})) cases.push_back(image(1, 17, 9, pixels));
  // A row of a block takes 15 cache lines of f32 here.
  for (const i64 inputs : around({kAt.inPlaceBytes / (15 * kCacheLine)}))
    cases.push_back(image(1, inputs, 9, 196));
  for (const i64 batch : around({kAt.minProductImages})) cases.push_back(image(batch, 37, 70, 1));
  Workers workers;
  for (const WindowGeometry& g : cases) {
    for (const i64 quota : {kAt.convQuota, kAt.minConvQuota})
      ASSERT_TRUE(convolvesRightly<f32>(g, quota, workers) && convolvesRightly<f64>(g, quota, workers))
          << &g - cases.data();
  }
}

/// Whether an epilogue meets each element once, and only when it is finished.
bool finishesEachElementOnce(const WindowGeometry& g, bool needsPlanes, bool isFinite, Workers& workers) {
  constexpr i64 kAmple = 16 << 20;
  Random random;
  const Tensors<f32> given(g, random), expected(g), found(g);
  if (!isFinite) {
    std::ranges::fill(given.filter, 1);
    given.x[given.x.size() / 2] = kInf<f32>;
  }
  convolveNaively(g, given, expected);
  for (f32& element : expected.y) element = 2 * element + 1;
  const Team team = workers.team(3);
  const Fenced<u8> scratch(convWinogradScratchBytes<i64>(given.filter.size(), outputPixels(g),
                                                         g.inputChannels, team.workers, sizeof(f32), kAmple));
  convThen<f32>(team, g, given.x.data(), given.filter.data(), found.y.data(), kAmple, scratch.data(),
                needsPlanes, given.y.data(),
                [&](i64 image, i64 firstChannel, i64 channels, i64 firstPixel, i64 pixels) {
                  EXPECT_TRUE(!needsPlanes || pixels == outputPixels(g));
                  for (i64 channel = firstChannel; channel < firstChannel + channels; ++channel) {
                    f32* const row =
                        found.y.data() + (image * g.outputChannels + channel) * outputPixels(g) + firstPixel;
                    for (i64 i = 0; i < pixels; ++i) row[i] = 2 * row[i] + 1;
                  }
                });
  return std::ranges::equal(found.y, expected.y);
}

TEMPLATE_TEST(Conv, AnEpilogueFinishesEachElementOnce) {
  const auto same = [](i64 size) { return axisOf(size, 3, 1, 1); };
  const WindowGeometry methods[] = {{3, 32, 35, 1, {}, same(15), same(27)},
                                    {2, 5, 5, 5, {}, same(90), same(70)},
                                    {2, 600, 20, 1, {}, axisOf(14, 1), axisOf(14, 1)},
                                    {1, 9, 20, 1, {}, same(30), same(30)},
                                    {9, 20, 20, 1, {}, axisOf(1, 1), axisOf(1, 1)},
                                    {1, 1, 1, 1, {}, {}, same(40000)}};
  Workers workers;
  Random random;
  for (const bool needsPlanes : {false, true}) {
    for (const WindowGeometry& g : methods) {
      EXPECT_TRUE(finishesEachElementOnce(g, needsPlanes, true, workers) &&
                  finishesEachElementOnce(g, needsPlanes, false, workers))
          << &g - methods;
    }
    for (int i = 0; i < 100; ++i)
      ASSERT_TRUE(finishesEachElementOnce(randomGeometry(random), needsPlanes, true, workers)) << i;
  }
}

}  // namespace
}  // namespace kn::test
