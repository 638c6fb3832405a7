#include "compiler/onnx/params.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "compiler/numpy/random.h"
#include "compiler/onnx/names.h"
#include "compiler/onnx/operators/table.h"

namespace kiln::onnx {
namespace {

/// Adds the names whose elements must be known while compiling.
void addStaticNames(const Graph& graph, std::set<std::string_view>& names) {
  for (const Node& node : std::views::reverse(graph.nodes)) {
    for (const Graph* inner : subgraphsOf(node)) addStaticNames(*inner, names);
    if (const Operator* known = findOperator(node.op))
      for (const size_t place : known->staticInputs)
        if (place < node.inputs.size()) names.insert(node.inputs[place]);
    const auto isStatic = [&](const std::string& name) { return !name.empty() && names.contains(name); };
    if (node.op == "Shape" || node.op == "Size" || std::ranges::none_of(node.outputs, isStatic)) continue;
    names.insert(node.inputs.begin(),
                 node.op == "CastLike" && !node.inputs.empty() ? node.inputs.begin() + 1 : node.inputs.end());
  }
}

/// Adds the names that hold codes, or from which codes are only moved.
void addCodeNames(const Graph& graph, std::set<std::string_view>& names) {
  for (const Node& node : std::views::reverse(graph.nodes)) {
    for (const Graph* inner : subgraphsOf(node)) addCodeNames(*inner, names);
    if (const Operator* known = findOperator(node.op))
      for (const size_t place : known->codeInputs)
        if (place < node.inputs.size()) names.insert(node.inputs[place]);
    if (onlyMovesElements(node.op) && !node.inputs.empty() && !node.outputs.empty() &&
        names.contains(node.outputs.front()))
      names.insert(node.inputs.front());
  }
}

}  // namespace

std::vector<Param> paramsOf(const Model& model) {
  std::set<std::string_view> staticNames, codeNames;
  addStaticNames(model.graph, staticNames);
  addCodeNames(model.graph, codeNames);
  UniqueNames names;
  names.claim(numpy::kRandomStream);
  std::vector<Param> params;
  for (const Initializer& initializer : model.graph.initializers) {
    const Constant& value = initializer.value;
    const ir::Literal* contents = value.contents ? &*value.contents
                                  : value.packed ? &value.packed->bytes
                                                 : nullptr;
    if (!contents || contents->size() == 0 || contents->shape().empty() ||
        contents->shape().size() > numpy::kMaxRank || staticNames.contains(initializer.name))
      continue;
    const bool trains = isFloat(contents->dtype());
    if (trains || codeNames.contains(initializer.name))
      params.push_back(
          {&initializer,
           {names.claim(portName(initializer.name)), contents->type(), trains, {.pattern = *contents}}});
  }
  return params;
}

}  // namespace kiln::onnx
