#pragma once

#include "compiler/onnx/operators/window_geometry.h"

/// Convolution and pooling over any number of space axes. Beyond the IR's three, the first axis joins the
/// batch, once for each place in the window along it. Such an axis must be padded beforehand.
namespace kiln::onnx {

Tensor slidingProducts(const Tensor& x, const Tensor& filter, const numpy::Sliding& sliding, int64_t groups);
Tensor slidingTransposedProducts(const Tensor& x, const Tensor& filter, const numpy::Sliding& sliding,
                                 int64_t groups);
Tensor slidingMeans(const Tensor& x, const Integers& window, const numpy::Sliding& sliding);
/// The means of windows in which whatever lies outside `x` counts as zero.
Tensor poolMeans(const Tensor& x, Windows w, const Paddings& extra);
/// The maxima, and then the elements of `companion` at their places, if it is given.
Arrays slidingMaxima(const Tensor& x, const std::optional<Tensor>& companion, const Integers& window,
                     const numpy::Sliding& sliding);

}  // namespace kiln::onnx
