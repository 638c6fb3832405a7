#include "compiler/numpy/networks.h"

#include <algorithm>

#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/linear_algebra.h"
#include "compiler/numpy/promotion.h"
#include "compiler/numpy/reductions.h"
#include "compiler/numpy/shaping.h"

namespace kiln::numpy {
namespace {

Shape spaceOf(const Builder& b, const Array& x) {
  if (x.rank() < 3 || x.rank() > 5)
    throw b.error("this needs a tensor of [batch, channel, space…] with 1 to 3 space axes, but got {}",
                  x.str());
  return {x.shape().begin() + 2, x.shape().end()};
}

Shape withSpace(const Size& first, const Size& second, const Shape& space) {
  return withLeading(first, withLeading(second, space));
}

std::vector<int64_t> perAxis(const Builder& b, std::string_view name, std::vector<int64_t> setting,
                             int64_t least, size_t axes) {
  if (setting.size() == 1) setting.resize(axes, setting.front());
  if (setting.size() != axes)
    throw b.error("`{}` takes an integer, or a list with one for each of the {} space axes, but got {}", name,
                  axes, setting.size());
  for (const int64_t value : setting)
    if (value < least) throw b.error("`{}` must be at least {}, but is {}", name, least, value);
  return setting;
}

ir::Convolution slidingForm(Builder& b, const Shape& input, const Shape& kernel, const Sliding& sliding) {
  const size_t axes = input.size();
  ir::Convolution form{input, kernel, perAxis(b, "stride", sliding.strides, 1, axes),
                       perAxis(b, "padding", sliding.padding, 0, axes),
                       perAxis(b, "dilation", sliding.dilation, 1, axes)};
  for (const Size& size : kernel) b.require(size - 1, "a filter cannot be empty");
  return form;
}

Size reachOf(const ir::Convolution& form, size_t axis) {
  return (form.kernel[axis] - 1) * form.dilation[axis] + 1;
}

ir::Convolution geometry(Builder& b, const Shape& input, const Shape& kernel, const Sliding& sliding) {
  ir::Convolution form = slidingForm(b, input, kernel, sliding);
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const Size reach = reachOf(form, axis), padded = input[axis] + Size(form.padding[axis]) * 2;
    b.require(padded - reach, "a window of {} does not fit a space axis of size {}, padding included",
              {reach, padded});
  }
  return form;
}

ir::Convolution poolGeometry(Builder& b, const Array& x, const std::vector<int64_t>& window,
                             const Sliding& sliding) {
  const Shape input = spaceOf(b, x);
  const std::vector<int64_t> sizes = perAxis(b, "size", window, 1, input.size());
  ir::Convolution form = geometry(b, input, {sizes.begin(), sizes.end()}, sliding);
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (form.padding[axis] > sizes[axis] / 2)
      throw b.error("a padding of {} is more than half the window's size, {}", form.padding[axis],
                    sizes[axis]);
    b.require(input[axis] - 1, "an empty space axis cannot be pooled");
  }
  return form;
}

bool windowsAbut(const ir::Convolution& form) {
  return std::equal(form.kernel.begin(), form.kernel.end(), form.strides.begin()) &&
         std::all_of(form.dilation.begin(), form.dilation.end(), [](int64_t gap) { return gap == 1; }) &&
         std::all_of(form.padding.begin(), form.padding.end(), [](int64_t width) { return width == 0; });
}

/// Whether the one window is the whole image, of several pixels. The routines work along the windows, and
/// would leave their vectors idle.
bool coversImage(const ir::Convolution& form) {
  return form.input == form.kernel && elementCount(form.kernel) != 1 &&
         std::ranges::all_of(form.dilation, [](int64_t gap) { return gap == 1; }) &&
         std::ranges::all_of(form.padding, [](int64_t width) { return width == 0; });
}

/// All axes from `first` on as one.
Array flattened(Builder& b, const Array& x, int first) {
  Shape shape(x.shape().begin(), x.shape().begin() + first);
  shape.push_back(ir::elementCount({x.shape().begin() + first, x.shape().end()}));
  return x.rearranged(b.reshape(x.value(), std::move(shape)));
}

/// Windows that abut are just further axes.
Array meanOfBlocks(Builder& b, const Array& x, const ir::Convolution& form) {
  const Shape output = form.output();
  Shape covered(x.shape().begin(), x.shape().begin() + 2), blocks = covered;
  Axes within;
  for (size_t axis = 0; axis < output.size(); ++axis) {
    covered.push_back(output[axis] * form.kernel[axis]);
    blocks.insert(blocks.end(), {output[axis], form.kernel[axis]});
    within.push_back(blocks.size() - 1);
  }
  return mean(b, x.rearranged(b.reshape(b.slice(x.value(), ir::Window::whole(covered)), blocks)), within);
}

/// One pass of a box filter, which is separable. All that lies before the axis makes a batch of images with
/// one channel, or for the last axis their rows, and all that lies after it makes their columns.
ir::Value* sumWindowsAlong(Builder& b, ir::Value* x, const ir::Convolution& pool, size_t axis) {
  if (pool.kernel[axis] == 1 && pool.strides[axis] == 1) return x;
  Shape shape = x->shape();
  const auto place = shape.begin() + 2 + axis;
  const size_t along = place + 1 == shape.end() ? 1 : 0;
  const auto split = along == 1 ? std::max(place - 1, shape.begin() + 2) : place;
  ir::Convolution form{{}, {1, 1}, {1, 1}, {0, 0}, {1, 1}};
  form.input = along == 1 ? Shape{ir::elementCount({split, place}), *place}
                          : Shape{*place, ir::elementCount({place + 1, shape.end()})};
  form.kernel[along] = pool.kernel[axis];
  form.strides[along] = pool.strides[axis];
  form.padding[along] = pool.padding[axis];
  form.dilation[along] = pool.dilation[axis];
  ir::Value* images = b.reshape(x, withSpace(ir::elementCount({shape.begin(), split}), 1, form.input));
  *place = pool.output()[axis];
  return b.reshape(b.add(Op::Conv, {images, b.filled({x->dtype(), withSpace(1, 1, form.kernel)}, 1)}, form),
                   shape);
}

}  // namespace

Array conv(Builder& b, const Array& x, const Array& filter, const Sliding& sliding, int64_t groups) {
  const Shape input = spaceOf(b, x);
  if (filter.rank() != x.rank())
    throw b.error("a filter for {} has rank {}, as [out, in, kernel…], but got {}", x.str(), x.rank(),
                  filter.str());
  if (groups < 1) throw b.error("`groups` must be at least 1, but is {}", groups);
  const Size &channels = x.shape()[1], &outputs = filter.shape()[0];
  if (channels != filter.shape()[1] * groups)
    throw b.error("the channels of {} do not suit the filter {} with groups={}: {}", x.str(), filter.str(),
                  groups, describeMismatch(channels, filter.shape()[1] * groups));
  b.require(floorDiv(outputs, groups) * groups - outputs, "{} filters cannot form {} equal groups",
            {outputs, groups});

  ir::Convolution form = geometry(b, input, spaceOf(b, filter), sliding);
  form.groups = groups;
  const Kind kind = floatKind(promote(b, x.kind(), filter.kind()));
  const Array images = cast(b, x, kind), weights = cast(b, filter, kind);
  const bool isDepthwise = channels == groups && outputs == groups;
  if (!coversImage(form) || (groups > 1 && !isDepthwise))
    return Array(b.add(Op::Conv, {images.value(), weights.value()}, std::move(form)), kind.weak);
  const Array rows = flattened(b, weights, 1);
  const Array sums = groups == 1 ? matmul(b, flattened(b, images, 1), transposeMatrices(b, rows))
                                 : sum(b, multiply(b, flattened(b, images, 2), rows), {2});
  return sums.rearranged(b.reshape(sums.value(), withSpace(x.shape()[0], outputs, form.output())));
}

Array transposedConv(Builder& b, const Array& x, const Array& filter, const Sliding& sliding, int64_t groups,
                     const std::vector<int64_t>& outputPadding) {
  const Shape input = spaceOf(b, x);
  if (filter.rank() != x.rank())
    throw b.error("a filter for {} has rank {}, as [in, out, kernel…], but got {}", x.str(), x.rank(),
                  filter.str());
  if (groups < 1) throw b.error("`groups` must be at least 1, but is {}", groups);
  const Size& channels = x.shape()[1];
  if (channels != filter.shape()[0])
    throw b.error("the channels of {} do not suit the filter {}, which is [in, out, kernel…]: {}", x.str(),
                  filter.str(), describeMismatch(channels, filter.shape()[0]));
  b.require(floorDiv(channels, groups) * groups - channels, "{} channels cannot form {} equal groups",
            {channels, groups});

  ir::Convolution form = slidingForm(b, input, spaceOf(b, filter), sliding);
  form.groups = groups;
  const std::vector<int64_t> extra = perAxis(b, "output_padding", outputPadding, 0, input.size());
  std::vector<Padding> unused(x.rank());
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (extra[axis] >= std::max(form.strides[axis], form.dilation[axis]))
      throw b.error("`output_padding` must be less than the stride or the dilation, but is {}", extra[axis]);
    b.require(input[axis] - 1, "a space axis cannot be empty");
    form.input[axis] = (input[axis] - 1) * form.strides[axis] + reachOf(form, axis) -
                       Size(form.padding[axis]) * 2 + extra[axis];
    b.require(form.input[axis] - 1, "the padding leaves a space axis of size {}", {form.input[axis]});
    // A longer result may have room for more windows than `x` has elements.
    unused[2 + axis].after = extra[axis] / form.strides[axis];
  }
  const Kind kind = floatKind(promote(b, x.kind(), filter.kind()));
  Array windows = cast(b, x, kind);
  if (coversImage(form) && groups == 1 && elementCount(input) == 1) {
    const Array pixels = matmul(b, flattened(b, windows, 1), flattened(b, cast(b, filter, kind), 1));
    return pixels.rearranged(
        b.reshape(pixels.value(), withSpace(x.shape()[0], filter.shape()[1], form.input)));
  }
  if (form.output() != input) windows = pad(b, windows, unused, Array::ofSize(0));
  return Array(
      b.add(Op::ConvInputGradient, {windows.value(), cast(b, filter, kind).value()}, std::move(form)),
      kind.weak);
}

Array atWindowMaxima(Builder& b, const Array& x, const Array& values, const std::vector<int64_t>& window,
                     const Sliding& sliding) {
  const ir::Convolution form = poolGeometry(b, x, window, sliding);
  ir::Value* places = coversImage(form) ? b.reshape(argmax(b, flattened(b, x, 2), {2}).value(),
                                                    withSpace(x.shape()[0], x.shape()[1], form.output()))
                                        : b.add(Op::WindowArgmax, {asFloat(b, x).value()}, form);
  ir::Value* flat = b.reshape(values.value(), {x.shape()[0], x.shape()[1], elementCount(form.input)});
  return values.rearranged(
      b.add(Op::Gather, {flat, b.iota(places->shape(), 0), b.iota(places->shape(), 1), places}));
}

Array maxPool(Builder& b, const Array& x, const std::vector<int64_t>& window, const Sliding& sliding) {
  return atWindowMaxima(b, x, x, window, sliding);
}

Array averagePool(Builder& b, const Array& x, const std::vector<int64_t>& window, const Sliding& sliding) {
  const ir::Convolution form = poolGeometry(b, x, window, sliding);
  if (windowsAbut(form)) return meanOfBlocks(b, x, form);
  const Array real = asFloat(b, x);
  ir::Value* sums = real.value();
  for (size_t axis = 0; axis < form.input.size(); ++axis) sums = sumWindowsAlong(b, sums, form, axis);
  return divide(b, Array(sums, real.weak()), Array::ofSize(elementCount(form.kernel)));
}

}  // namespace kiln::numpy
