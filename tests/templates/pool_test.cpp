#include "codegen_templates/cpu/routines/pool.h"

#include <algorithm>
#include <vector>

#include "tests/templates/windows.h"

namespace kn::test {
namespace {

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
  if constexpr (std::is_floating_point_v<T>) {
    const Fenced<T> maxima(expected.size()), picked(expected.size());
    for (i64 i = 0; i < picked.size(); ++i)
      picked[i] = expected[i] < 0 ? -kInf<T> : x[i / outputPixels(g) * inputPixels(g) + expected[i]];
    if (g.width.stride <= 2) {
      windowMax(workers.team(2), g, x.data(), maxima.data());
      if (!identical(maxima, picked)) return false;
    }
  }
  return std::equal(found.begin(), found.end(), expected.begin());
}

TEMPLATE_TEST(Pool, FindsFirstMaximaAndTheirPlaces) {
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
