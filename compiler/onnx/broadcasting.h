#pragma once

#include <map>
#include <set>

#include "compiler/onnx/tensor.h"

namespace kiln::onnx {

/// ONNX stretches an axis whose size is 1 at the call, where the language stretches only the constant 1. This
/// makes up the difference, and leaves the rest of broadcasting, and its errors, to `compiler/numpy`.
///
/// So `[N] + [M]` has the size `maximum(M, N) * minimum(minimum(M, N), 1)`, and each side is read through a
/// gather whose stride is 0 or 1.
class Broadcaster {
 public:
  /// Unless it `stretchesDims`, it changes nothing, and sizes that differ are required to be equal.
  Broadcaster(numpy::Builder& b, bool stretchesDims) : b_(b), stretchesDims_(stretchesDims) {}

  Shape commonShape(Shape first, Shape second);

  /// Gives `x` the sizes in `shape`, lined up from the last, on each axis that is 1 in only some calls.
  Tensor stretch(const Tensor& x, const Shape& shape) const;

  /// Stretches each to the shape that they have in common.
  std::vector<Tensor> stretchTogether(const Arrays& operands);

 private:
  bool mayStretch(const Size& from, const Size& to) const;
  std::optional<Size> sizeIfEitherStretches(const Size& first, const Size& second);
  std::set<Size> sourcesOf(const Size& size) const;

  numpy::Builder& b_;
  bool stretchesDims_;
  /// What each formula made here is the broadcast of, so that meeting one of those again does not lengthen
  /// it.
  std::map<Size, std::set<Size>> sources_;
};

}  // namespace kiln::onnx
