#pragma once

#include "compiler/numpy/networks.h"
#include "compiler/onnx/call.h"
#include "compiler/onnx/operators/shaping.h"

namespace kiln::onnx {

/// It keeps the routines' arithmetic on windows far from overflow.
inline constexpr int64_t kMaxWindowSetting = INT32_MAX;
/// The most space axes that the IR's convolutions and poolings have.
inline constexpr int kMaxPrimitiveAxes = 3;

/// The sizes after those of the batch and the channels.
inline Shape spaceAxesOf(const Array& x) { return {x.shape().begin() + 2, x.shape().end()}; }
inline Shape imageShape(const Size& batch, const Size& channels, const Shape& space) {
  return withLeading(batch, withLeading(channels, space));
}

Tensor padSpace(const Tensor& x, Paddings widths, const Term& value);

/// How a window moves over some space axes, by a node's attributes.
class Windows {
 public:
  /// A pooling has no filter.
  Windows(Call& n, Shape input, const std::optional<Shape>& filter);
  /// Over the node's first input.
  Windows(Call& n, const std::optional<Shape>& filter)
      : Windows(n, spaceAxesOf(n.withLeastRank(0, 3)), filter) {}

  int rank() const { return input_.size(); }
  bool keepsSize() const { return mode.starts_with("SAME"); }
  Size reach(int axis) const { return (kernel[axis] - 1) * sliding.dilation[axis] + 1; }
  /// How many windows fit along each axis, which must hold one.
  Shape output() const;

  /// A list whose items are `least` by default.
  Integers setting(std::string_view name, size_t count, int64_t least) const;
  Integers poolSizes() const { return n_.integers("kernel_shape"); }

  numpy::Padding halves(const Size& total) const;
  void applyAutomaticPadding();
  /// What `ceil_mode` adds, so that a last window may hang over the end as long as it starts before the
  /// padding.
  Paddings overhang() const;
  /// Leaves the padding that is the same at both ends to the primitive, which copies nothing.
  void absorbEvenPadding(bool isPooling);

  /// Where each element of each window lies along one padded axis: [element, window].
  Tensor places(int axis) const;

  Shape kernel;
  numpy::Sliding sliding;
  std::string mode;
  Paddings widths;

 private:
  Call& n_;
  Shape input_;
};

}  // namespace kiln::onnx
