#pragma once

#include <algorithm>

#include "codegen_templates/cpu/routines/conv.h"
#include "tests/templates/support.h"

// Geometries of windows, and convolutions by their definition.

namespace kn::test {

inline WindowAxis axisOf(i64 input, i64 kernel, i64 stride = 1, i64 padding = 0, i64 dilation = 1) {
  const i64 output = maximum(floorDiv(input + 2 * padding - (kernel - 1) * dilation - 1, stride) + 1, 0);
  return {input, output, kernel, stride, padding, dilation};
}

inline WindowGeometry randomGeometry(Random& random) {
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

}  // namespace kn::test
