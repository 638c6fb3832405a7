#pragma once

#include "compiler/numpy/builder.h"

/// PyTorch's convolution and pooling, on [batch, channel, space…] with 1 to 3 space axes.
namespace kiln::numpy {

/// How a window moves. Each list has one item for each space axis, or a single one for all.
struct Sliding {
  std::vector<int64_t> strides = {1};
  std::vector<int64_t> padding = {0};
  std::vector<int64_t> dilation = {1};
};

Array conv(Builder& b, const Array& x, const Array& filter, const Sliding& sliding, int64_t groups);
/// The transpose of `conv`, with a filter [in, out / groups, kernel…]. `outputPadding` lengthens the result.
Array transposedConv(Builder& b, const Array& x, const Array& filter, const Sliding& sliding, int64_t groups,
                     const std::vector<int64_t>& outputPadding = {0});
/// For each window, the element of `values` at the place where `x`, which has its shape, is largest.
Array atWindowMaxima(Builder& b, const Array& x, const Array& values, const std::vector<int64_t>& window,
                     const Sliding& sliding);
Array maxPool(Builder& b, const Array& x, const std::vector<int64_t>& window, const Sliding& sliding);
Array averagePool(Builder& b, const Array& x, const std::vector<int64_t>& window, const Sliding& sliding);

}  // namespace kiln::numpy
