#pragma once

#include "compiler/onnx/tensor.h"

/// Reading an image between its pixels.
namespace kiln::onnx {

/// A pixel along one axis, and its share in a sample. Outside the image, it is zero.
struct Tap {
  Tensor place;  // A whole float.
  Tensor weight;
};
using Taps = std::vector<Tap>;

Taps linearTaps(const Tensor& place);
/// Keys's filter, at a distance of up to 2.
Tensor cubicWeight(const Tensor& distance, double coefficient);

/// Combines the weighted pixels that each choice of one tap for each space axis gives. The indices of the
/// axes before those are `leading`, and all are broadcast together.
Tensor sample(const Tensor& x, const numpy::Indices& leading, const std::vector<Taps>& axes,
              Op combine = Op::Add);

}  // namespace kiln::onnx
