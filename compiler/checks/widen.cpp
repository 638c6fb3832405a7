#include "compiler/checks/widen.h"

#include "compiler/ir/walk.h"

namespace kiln::checks {

using namespace ir;

namespace {

void widen(DType& dtype) {
  if (isSingle(dtype)) dtype = DType::F64;
}

void widen(const Values& values) {
  for (Value* value : values) widen(value->type.dtype);
}

void widen(Literal& literal) {
  if (!isSingle(literal.dtype())) return;
  Literal wide(DType::F64, literal.shape());
  for (int64_t i = 0; i < literal.size(); ++i) wide.setFloat(i, literal.floatAt(i));
  literal = std::move(wide);
}

}  // namespace

void widenFloats(Function& function) {
  Region& body = *function.body;
  std::vector<Node*> casts;
  for (Value*& parameter : body.parameters) {
    if (!isSingle(parameter->dtype())) continue;
    Value* narrow = function.graph.newValue(parameter->type, parameter->name);
    parameter->producer = casts.emplace_back(
        function.graph.newNode({Op::Cast, {narrow}, {parameter}, DType::F64, {}, {function.span}}));
    parameter = narrow;
  }
  body.nodes.insert(body.nodes.begin(), casts.begin(), casts.end());
  forEachNode(body, [](Node& node) {
    widen(node.results);
    for (const Region* region : node.regions) widen(region->parameters);
    if (auto* dtype = std::get_if<DType>(&node.attribute)) widen(*dtype);
    if (auto* literal = std::get_if<Literal>(&node.attribute)) widen(*literal);
  });
}

}  // namespace kiln::checks
