#pragma once

#include <array>

#include "compiler/onnx/tensor.h"

namespace kiln::onnx {

/// A function that is both an operator and a choice for the gates of a recurrent layer.
struct Activation {
  struct Parameter {
    std::string_view name;
    double otherwise;
  };
  using Values = std::array<double, 2>;

  std::string_view name;
  Tensor (*apply)(const Tensor& x, Values values);
  std::vector<Parameter> parameters = {};
};

const std::vector<Activation>& activations();

}  // namespace kiln::onnx
