#pragma once

#include "compiler/onnx/operators/table.h"

/// What the operators of `ai.onnx.ml` share.
namespace kiln::onnx {

inline Tensor floatsIn(Call& n, std::string_view name, DType dtype) {
  return n.table(n.numbers(name), dtype);
}

/// The first input as a float matrix with a row for each example.
Tensor examplesOf(Call& n);

/// A classifier's labels, from the attribute of that name.
Tensor labelsOf(Call& n, std::string_view name);

/// `transform` is a value of `post_transform`.
Tensor transformed(const Tensor& scores, std::string_view transform);
/// The f32 scores after the node's `post_transform`.
Tensor postTransformed(Call& n, const Tensor& scores);

/// The label with the highest score, and the transformed scores. A single score is the second of two
/// classes', whose sum is `total`.
Results classify(Call& n, const Tensor& labels, Tensor scores, double total = 0);

}  // namespace kiln::onnx
