#include "compiler/ir/walk.h"

#include <algorithm>

namespace kiln::ir {
namespace {

void collectCaptures(const Region& region, ValueSet& known, Values& captures) {
  const auto use = [&](const Values& values) {
    for (Value* value : values) {
      if (known.insert(value).second) captures.push_back(value);
    }
  };
  known.insert(region.parameters.begin(), region.parameters.end());
  for (const Node* node : region.nodes) {
    use(node->operands);
    for (const Region* inner : node->regions) collectCaptures(*inner, known, captures);
    known.insert(node->results.begin(), node->results.end());
  }
  use(region.results);
}

bool provablyFits(const Window& window, const Shape& shape) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Size& first = window.starts[axis];
    const Size last = first + (window.shape[axis] - 1) * window.steps[axis];
    const bool ascends = window.steps[axis] > 0;
    if (!provablyAtMost(0, window.shape[axis]) || !provablyAtMost(0, ascends ? first : last) ||
        !provablyAtMost(ascends ? last : first, shape[axis] - 1)) {
      return false;
    }
  }
  return true;
}

/// Whether the node itself brings in a size that might be negative.
bool makesDoubtfulSize(const Node& node) {
  const auto isInherited = [&](const Size& size) {
    return std::any_of(node.operands.begin(), node.operands.end(), [&](const Value* operand) {
      return std::count(operand->shape().begin(), operand->shape().end(), size) > 0;
    });
  };
  for (const Value* result : node.results) {
    for (const Size& size : result->shape()) {
      if (!isInherited(size) && !provablyAtMost(0, size)) return true;
    }
  }
  return false;
}

bool anyInnerNode(const Node& node, bool (*holds)(const Node&)) {
  return std::any_of(node.regions.begin(), node.regions.end(), [&](const Region* region) {
    return std::any_of(region->nodes.begin(), region->nodes.end(),
                       [&](const Node* inner) { return holds(*inner); });
  });
}

}  // namespace

bool anyIn(const Values& values, const ValueSet& set) {
  return std::any_of(values.begin(), values.end(), [&](const Value* value) { return set.contains(value); });
}

void forEachNode(const Region& region, const std::function<void(Node&)>& visit) {
  for (Node* node : region.nodes) {
    visit(*node);
    for (const Region* inner : node->regions) forEachNode(*inner, visit);
  }
}

Values capturesOf(const Region& region) {
  ValueSet known;
  Values captures;
  collectCaptures(region, known, captures);
  return captures;
}

Values inputsOf(const Node& node) {
  Values inputs = node.operands;
  ValueSet known;
  for (const Region* region : node.regions) collectCaptures(*region, known, inputs);
  return inputs;
}

Values variablesOf(const Node& node) {
  if (node.op == Op::Vjp) return {node.operands.begin() + 2, node.operands.end()};
  return node.op == Op::Jvp ? Values{node.operand(1)} : Values{};
}

ValueSet variablesIn(const Region& region) {
  ValueSet variables;
  forEachNode(region, [&](const Node& node) {
    for (const Value* variable : variablesOf(node)) variables.insert(variable);
  });
  return variables;
}

bool takesDerivatives(const Region& region) {
  bool found = false;
  forEachNode(region, [&](const Node& node) { found |= kindOf(node.op) == OpKind::Request; });
  return found;
}

void replaceUses(Region& region, const std::function<Value*(Value*)>& replacement) {
  for (Node* node : region.nodes) {
    for (Value*& operand : node->operands) operand = replacement(operand);
    for (Region* inner : node->regions) replaceUses(*inner, replacement);
  }
  for (Value*& result : region.results) result = replacement(result);
}

bool holdsLoop(const Node& node) { return node.op == Op::Loop || anyInnerNode(node, holdsLoop); }

bool hasEffect(const Node& node) {
  return kindOf(node.op) == OpKind::Effect || anyInnerNode(node, hasEffect);
}

bool mayFail(const Node& node) {
  return node.op == Op::Check || node.op == Op::Require || anyInnerNode(node, mayFail);
}

bool reliesOnRequirements(const Node& node) {
  switch (node.op) {
    case Op::Slice: return !provablyFits(node.get<Window>(), node.operand(0)->shape());
    case Op::Update: return !provablyFits(node.get<WindowWrite>().window, node.operand(0)->shape());
    case Op::Reshape:
      if (elementCount(node.operand(0)->shape()) != elementCount(node.result()->shape())) return true;
      break;
    default: break;
  }
  return makesDoubtfulSize(node) || anyInnerNode(node, reliesOnRequirements);
}

bool statesOnlyConstantSizes(const Node& node) {
  Attribute attribute = node.attribute;
  bool constant = true;
  forEachSize(attribute, [&](const Size& size) { constant = constant && size.isConstant(); });
  return constant;
}

const Value* behindViews(const Value* value) {
  while (value->producer && kindOf(value->producer->op) == OpKind::View) value = value->producer->operand(0);
  return value;
}

const Literal* uniformConstant(const Value* value) {
  const Node* constant = behindViews(value)->producerIf(Op::Constant);
  return constant && constant->get<Literal>().size() == 1 ? &constant->get<Literal>() : nullptr;
}

bool isUniformly(const Value* value, double number) {
  const Literal* literal = uniformConstant(value);
  return literal && literal->floatAt(0) == number;
}

std::optional<Size> knownSize(const Value* value) {
  if (value->type != Type{DType::I64, {}}) return std::nullopt;
  if (const Node* node = value->producerIf(Op::SizeValue)) return node->get<Size>();
  if (const Literal* literal = uniformConstant(value)) return literal->integerAt(0);
  return std::nullopt;
}

}  // namespace kiln::ir
