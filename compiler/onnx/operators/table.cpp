#include "compiler/onnx/operators/table.h"

#include <algorithm>

namespace kiln::onnx {
namespace {

constexpr std::string_view kShapedByData[] = {"Compress", "NonMaxSuppression", "NonZero", "Unique"};

constexpr std::string_view kMovingOperators[] = {
    "CenterCropPad",  "Concat",       "DepthToSpace", "Expand",  "Flatten",       "Gather",
    "GatherElements", "GatherND",     "Identity",     "Pad",     "Reshape",       "ReverseSequence",
    "Slice",          "SpaceToDepth", "Split",        "Squeeze", "TensorScatter", "Tile",
    "Transpose",      "Trilu",        "Unsqueeze",    "Where"};

const std::map<std::string_view, Operator>& operatorsByName() {
  static const std::map<std::string_view, Operator> table = [] {
    std::map<std::string_view, Operator> all;
    for (const auto family :
         {attentionOperators,      bitOperators,      classicalOperators,      controlOperators,
          elementwiseOperators,    indexingOperators, integerProductOperators, makingOperators,
          networkOperators,        ngramOperators,    optimizerOperators,      quantizationOperators,
          quantizedLayerOperators, randomOperators,   recurrentOperators,      reductionOperators,
          regionOperators,         resizeOperators,   samplingOperators,       sequenceOperators,
          shapingOperators,        signalOperators,   sliceOperators,          statefulOperators,
          supportVectorOperators,  treeOperators,     windowOperators})
      for (const Operator& row : family()) all.emplace(row.name, row);
    return all;
  }();
  return table;
}

}  // namespace

const Operator* findOperator(std::string_view name) {
  const auto found = operatorsByName().find(name);
  return found == operatorsByName().end() ? nullptr : &found->second;
}

std::vector<std::string_view> operatorNames() {
  std::vector<std::string_view> names;
  for (const auto& [name, row] : operatorsByName()) names.push_back(name);
  return names;
}

bool onlyMovesElements(std::string_view name) { return std::ranges::count(kMovingOperators, name) > 0; }

std::string describeUnknownOperator(std::string_view name) {
  const bool isShapedByData = std::ranges::count(kShapedByData, name) > 0;
  return fmt::format("Kiln has no operator {}{}", name,
                     isShapedByData ? ", since the shape of its result depends on data" : "");
}

int64_t newestOpset(std::string_view domain) { return domain.empty() ? 29 : domain == "ai.onnx.ml" ? 5 : 1; }

}  // namespace kiln::onnx
