#pragma once

#include "compiler/onnx/call.h"

namespace kiln::onnx {

/// A node's outputs. Those that the node does not want may be given too.
struct Results : Arrays {
  using Arrays::Arrays;
  Results(Arrays arrays) : Arrays(std::move(arrays)) {}
  Results(Array array) : Arrays{std::move(array)} {}
};

struct Operator {
  std::string_view name;
  Results (*translate)(Call&);
  std::vector<int> staticInputs = {};  // The places of those that must be known while compiling.
};

using Operators = std::vector<Operator>;

// One for each file of this folder.
Operators attentionOperators();
Operators classicalOperators();
Operators controlOperators();
Operators elementwiseOperators();
Operators indexingOperators();
Operators makingOperators();
Operators networkOperators();
Operators recurrentOperators();
Operators reductionOperators();
Operators resizeOperators();
Operators shapingOperators();
Operators sliceOperators();
Operators treeOperators();
Operators windowOperators();

const Operator* findOperator(std::string_view name);
/// In alphabetical order.
std::vector<std::string_view> operatorNames();
std::string describeUnknownOperator(std::string_view name);

/// A later opset might change what an operator means.
int64_t newestOpset(std::string_view domain);

}  // namespace kiln::onnx
