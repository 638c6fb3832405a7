#pragma once

#include <optional>

#include "compiler/ir/size.h"

namespace kiln::onnx {

/// Whether a size is short enough to be written into another several times. Without a limit, formulas could
/// double at each layer.
bool isShortFormula(const ir::Size& size);

struct Ratio {
  int64_t numerator;
  int64_t denominator;
};

/// The simple fraction that an f32 stands for: 1/3 for 0.33333334. Nothing unless it is from 2^-23 to 2^23.
std::optional<Ratio> ratioOf(float number);

/// floor(size * factor), where the product is rounded to f32 as in ONNX Runtime, so that 10 * 0.7 is 7.
std::optional<ir::Size> scaledSize(const ir::Size& size, float factor);

}  // namespace kiln::onnx
