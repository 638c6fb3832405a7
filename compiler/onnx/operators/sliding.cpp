#include "compiler/onnx/operators/sliding.h"

#include "compiler/numpy/making.h"

namespace kiln::onnx {
namespace {

constexpr int64_t kMaxPeeledTaps = 64;

bool fitsPrimitive(const Tensor& x) { return x.rank() - 2 <= kMaxPrimitiveAxes; }

Integers withoutFirst(const Integers& values) { return {values.begin() + 1, values.end()}; }

/// The first space axis of a window.
class PeeledAxis {
 public:
  PeeledAxis(const Tensor& x, const Size& size, const numpy::Sliding& sliding)
      : taps(size.asConstant().value_or(0)),
        reach((size - 1) * sliding.dilation.front() + 1),
        others{withoutFirst(sliding.strides), withoutFirst(sliding.padding), withoutFirst(sliding.dilation)},
        batch_(x.extent(0)),
        stride_(sliding.strides.front()),
        dilation_(sliding.dilation.front()) {
    if (taps < 1 || taps > kMaxPeeledTaps)
      throw x.builder().error("before its last {} axes, a window must have constant sizes from 1 to {}",
                              kMaxPrimitiveAxes, kMaxPeeledTaps);
  }

  Size windowsIn(const Tensor& x) const {
    x.builder().require(x.extent(2) - reach,
                        "a window of {} does not fit a space axis of size {}, padding included",
                        {reach, x.extent(2)});
    return floorDiv(x.extent(2) - reach, stride_) + 1;
  }

  /// One place in each of so many windows.
  Tensor places(const Tensor& x, int64_t tap, const Size& windows) const {
    return x.with(numpy::positions(x.builder(), {windows}, 0)) * stride_ + tap * dilation_;
  }

  Tensor intoBatch(const Tensor& x) const {
    return x.withAxisMoved(2, 1).reshaped(
        imageShape(batch_ * x.extent(2), x.extent(1), {x.shape().begin() + 3, x.shape().end()}));
  }
  Tensor intoBatch(const Tensor& x, int64_t tap) const {
    return intoBatch(x.at(places(x, tap, windowsIn(x)), 2));
  }
  Tensor outOfBatch(const Tensor& y, const Size& length) const {
    return y.reshaped(imageShape(batch_, length, {y.shape().begin() + 1, y.shape().end()}))
        .withAxisMoved(1, 2);
  }

  const int64_t taps;
  const Size reach;
  const numpy::Sliding others;

 private:
  Size batch_;
  int64_t stride_;
  int64_t dilation_;
};

}  // namespace

Tensor slidingProducts(const Tensor& x, const Tensor& filter, const numpy::Sliding& sliding, int64_t groups) {
  if (fitsPrimitive(x)) return x.with(conv(x.builder(), x, filter, sliding, groups));
  const PeeledAxis first(x, filter.extent(2), sliding);
  const auto term = [&](int64_t tap) {
    return slidingProducts(first.intoBatch(x, tap), filter.at(tap, 2), first.others, groups);
  };
  Tensor sum = term(0);
  for (int64_t tap = 1; tap < first.taps; ++tap) sum = sum + term(tap);
  return first.outOfBatch(sum, first.windowsIn(x));
}

Tensor slidingTransposedProducts(const Tensor& x, const Tensor& filter, const numpy::Sliding& sliding,
                                 int64_t groups) {
  numpy::Builder& b = x.builder();
  if (fitsPrimitive(x)) return x.with(transposedConv(b, x, filter, sliding, groups));
  const PeeledAxis first(x, filter.extent(2), sliding);
  b.require(x.extent(2) - 1, "a space axis cannot be empty");
  Array sum;
  for (int64_t tap = 0; tap < first.taps; ++tap) {
    const Tensor term = first.outOfBatch(
        slidingTransposedProducts(first.intoBatch(x), filter.at(tap, 2), first.others, groups), x.extent(2));
    Shape shape = term.shape();
    shape[2] = (x.extent(2) - 1) * sliding.strides.front() + first.reach;
    const numpy::Indices rows{numpy::Slice(), numpy::Slice(), first.places(x, tap, x.extent(2))};
    sum = write(b, tap == 0 ? zeros(b, shape, term.kind()) : sum, rows, term, ir::Write::Add);
  }
  return x.with(sum);
}

Tensor slidingMeans(const Tensor& x, const Integers& window, const numpy::Sliding& sliding) {
  if (fitsPrimitive(x)) return x.with(averagePool(x.builder(), x, window, sliding));
  const PeeledAxis first(x, window.front(), sliding);
  Tensor sum = first.intoBatch(x, 0);
  for (int64_t tap = 1; tap < first.taps; ++tap) sum = sum + first.intoBatch(x, tap);
  return first.outOfBatch(slidingMeans(sum / first.taps, withoutFirst(window), first.others),
                          first.windowsIn(x));
}

Tensor poolMeans(const Tensor& x, Windows w, const Paddings& extra) {
  for (int axis = 0; axis < w.rank(); ++axis) w.widths[axis].after += extra[axis].after;
  w.absorbEvenPadding(true);
  return slidingMeans(padSpace(x, w.widths, 0), w.poolSizes(), w.sliding);
}

Arrays slidingMaxima(const Tensor& x, const std::optional<Tensor>& companion, const Integers& window,
                     const numpy::Sliding& sliding) {
  if (fitsPrimitive(x)) {
    Arrays results{maxPool(x.builder(), x, window, sliding)};
    if (companion) results.push_back(atWindowMaxima(x.builder(), x, *companion, window, sliding));
    return results;
  }
  const PeeledAxis first(x, window.front(), sliding);
  const auto candidates = [&](int64_t tap) {
    return slidingMaxima(first.intoBatch(x, tap),
                         companion ? std::optional(first.intoBatch(*companion, tap)) : std::nullopt,
                         withoutFirst(window), first.others);
  };
  Arrays best = candidates(0);
  for (int64_t tap = 1; tap < first.taps; ++tap) {
    const Arrays next = candidates(tap);
    const Tensor value = x.with(next[0]), wins = (value > best[0]) | notEqual(value, value);
    for (size_t i = 0; i < best.size(); ++i) best[i] = where(wins, next[i], best[i]);
  }
  for (Array& result : best) result = first.outOfBatch(x.with(result), first.windowsIn(x));
  return best;
}

}  // namespace kiln::onnx
