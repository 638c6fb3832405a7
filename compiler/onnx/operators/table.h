#pragma once

#include "compiler/onnx/call.h"

namespace kiln::onnx {

/// A node's outputs. Those that the node does not want may be given too.
struct Results : Operands {
  using Operands::Operands;
  Results(Operands operands) : Operands(std::move(operands)) {}
  Results(const Arrays& arrays) : Operands(arrays.begin(), arrays.end()) {}
  Results(Array array) : Operands{std::move(array)} {}
  Results(Sequence sequence) : Operands{std::move(sequence)} {}
};

struct Operator {
  std::string_view name;
  Results (*translate)(Call&);
  std::vector<int> staticInputs = {};  // The places of those that must be known while compiling.
  std::vector<int> codeInputs = {};    // The places of those that are quantized.
};

using Operators = std::vector<Operator>;

// One for each file of this folder.
Operators attentionOperators();
Operators bitOperators();
Operators classicalOperators();
Operators controlOperators();
Operators elementwiseOperators();
Operators indexingOperators();
Operators integerProductOperators();
Operators makingOperators();
Operators networkOperators();
Operators ngramOperators();
Operators optimizerOperators();
Operators quantizationOperators();
Operators quantizedLayerOperators();
Operators randomOperators();
Operators recurrentOperators();
Operators reductionOperators();
Operators regionOperators();
Operators resizeOperators();
Operators samplingOperators();
Operators sequenceOperators();
Operators shapingOperators();
Operators signalOperators();
Operators sliceOperators();
Operators statefulOperators();
Operators supportVectorOperators();
Operators treeOperators();
Operators windowOperators();

const Operator* findOperator(std::string_view name);
/// In alphabetical order.
std::vector<std::string_view> operatorNames();
/// Whether all the floats in its results are elements of its inputs.
bool onlyMovesElements(std::string_view name);
std::string describeUnknownOperator(std::string_view name);

/// A later opset might change what an operator means.
int64_t newestOpset(std::string_view domain);

}  // namespace kiln::onnx
