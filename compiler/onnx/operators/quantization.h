#pragma once

#include "compiler/onnx/operators/table.h"

/// A quantized tensor holds integer *codes*, and each stands for `(code - zero) * scale`.
namespace kiln::onnx {

/// An input that may be of a type that only codes have.
Tensor codesAt(Call& n, int place);
/// The same for one of 8 bits.
Tensor bytesAt(Call& n, int place);
/// Nothing if the input is left out, or is known to be all zeros.
std::optional<Tensor> zeroPointAt(Call& n, int place);

/// The attribute `bits`, for codes that are packed into bytes.
int fieldWidthOf(Call& n);

/// A scale or a zero point, in a shape that broadcasts to `x`. A vector lies along `axis`, and anything of a
/// higher rank has that shape already.
Tensor spreadOver(const Tensor& parameter, const Tensor& x, int axis);

/// Rounds a number of steps from the zero point at that input, to codes of its type or else of `otherwise`.
Tensor roundedToCodes(Call& n, const Tensor& steps, int zeroPlace, DType otherwise);

struct Quantized {
  Tensor codes;
  Tensor scale;
  Tensor zero;
};

/// To u8, with one scale for the whole range of `x` and 0.
Quantized quantizedByRange(const Tensor& x);

}  // namespace kiln::onnx
