#include "compiler/frontend/evaluator/switches/finding.h"

#include <unordered_map>

#include "compiler/ir/control_flow.h"

namespace kiln::frontend {
namespace {

using ir::Op;
using Edges = std::unordered_map<const ir::Value*, ir::Values>;

const ir::Value* behindVariables(const ir::Value* value) {
  while (value->producerIf(Op::Variable)) value = value->producer->operand(0);
  return value;
}

bool areEqual(const ir::Value* a, const ir::Value* b) {
  a = behindVariables(a);
  b = behindVariables(b);
  if (a == b) return true;
  if (!a->producer || !b->producer || a->producer->op != b->producer->op) return false;
  const ir::Node &first = *a->producer, &second = *b->producer;
  if (first.op == Op::Constant) return first.attribute == second.attribute;
  return (isView(first) || first.op == Op::Cast) && first.attribute == second.attribute &&
         areEqual(first.operand(0), second.operand(0));
}

bool testsForNan(const ir::Node* node) {
  return node && (node->op == Op::Equal || node->op == Op::NotEqual) && node->operand(0) == node->operand(1);
}

/// Whether the node picks one of the two values that it compares, as `relu` and `clip` do.
bool picksExtreme(const ir::Node& node) {
  const ir::Node* test = node.op == Op::Select ? node.operand(0)->producer : nullptr;
  if (test && test->op == Op::BitOr && testsForNan(behindViews(test->operand(1))->producer))
    test = test->operand(0)->producer;
  if (!test || !isComparison(test->op)) return false;
  const auto picks = [&](int then, int otherwise) {
    return areEqual(node.operand(1), test->operand(then)) &&
           areEqual(node.operand(2), test->operand(otherwise));
  };
  return picks(0, 1) || picks(1, 0);
}

/// The derivative of a kink is a jump, so kinks count in a function that takes derivatives.
bool mayJump(const ir::Node& node, bool kinksCount) {
  if (node.operands.empty() || !isFloat(node.operand(0)->dtype())) return false;
  switch (node.op) {
    case Op::Less:
    case Op::LessEqual:
    case Op::Sign:
    case Op::Floor:
    case Op::Ceil:
    case Op::Round:
    case Op::FloorDiv:
    case Op::Mod:
    case Op::Arctan2:
    case Op::Argsort:
    case Op::ArgTopK:
    case Op::WindowArgmax:
    case Op::DetSign: return true;
    case Op::Equal:
    case Op::NotEqual: return !testsForNan(&node);
    case Op::Cast: return !isFloat(node.result()->dtype());
    case Op::Abs:
    case Op::Maximum:
    case Op::Minimum: return kinksCount;
    case Op::Reduce: {
      const ir::Combiner combiner = node.get<ir::Reduction>().combiner;
      return kinksCount && (combiner == ir::Combiner::Max || combiner == ir::Combiner::Min);
    }
    default: return false;
  }
}

/// The ways in which a jump can pass through a node.
std::vector<ir::Flow> pathsThrough(const ir::Node& node, bool kinksCount) {
  if (node.op == Op::StopGradient) return {};
  std::vector<ir::Flow> paths;
  ir::Values sources = node.operands;
  if (hasRule(node)) {
    sources = std::move(sources) + capturesOf(*ir::Call::of(node).rule);
  } else if (!node.regions.empty()) {
    paths = flowsOf(node);
    sources = controlsOf(node);
  } else if (!kinksCount && picksExtreme(node)) {
    sources.erase(sources.begin());
  }
  for (ir::Value* source : sources)
    for (ir::Value* result : node.results) paths.push_back({source, result});
  return paths;
}

ir::ValueSet reachable(const Edges& edges, ir::Values pending) {
  ir::ValueSet reached;
  while (!pending.empty()) {
    const ir::Value* value = pending.back();
    pending.pop_back();
    const auto next = edges.find(value);
    if (reached.insert(value).second && next != edges.end()) pending = std::move(pending) + next->second;
  }
  return reached;
}

}  // namespace

ir::NodeSet findSwitches(const ir::Region& function, bool withKinks) {
  // A rule's own requests run only when the function is differentiated.
  ir::NodeSet inRules;
  bool kinksCount = withKinks;
  forEachNode(function, [&](const ir::Node& node) {
    kinksCount |= kindOf(node.op) == ir::OpKind::Request && !inRules.contains(&node);
    if (!hasRule(node)) return;
    for (const ir::Region* region : node.regions)
      forEachNode(*region, [&](const ir::Node& inner) { inRules.insert(&inner); });
  });

  Edges readers, sources;
  forEachNode(function, [&](const ir::Node& node) {
    for (const auto& [from, to] : pathsThrough(node, kinksCount)) {
      readers[from].push_back(to);
      sources[to].push_back(from);
    }
  });
  const ir::ValueSet moving = reachable(readers, function.parameters),
                     needed = reachable(sources, function.results);

  ir::NodeSet switches;
  forEachNode(function, [&](const ir::Node& node) {
    if (mayJump(node, kinksCount) && moving.contains(node.result()) && needed.contains(node.result()))
      switches.insert(&node);
  });
  return switches;
}

bool isProbeDifferentiated(const ir::Region& body) {
  Edges readers;
  ir::Values variables, probes;
  forEachNode(body, [&](const ir::Node& node) {
    variables = std::move(variables) + variablesOf(node);
    if (node.op == Op::Variable && node.result()->name == kProbe) probes.push_back(node.result());
    for (const auto& [from, to] : pathsThrough(node, true))
      if (isFloat(to->dtype())) readers[from].push_back(to);
    if (!hasRule(node)) return;
    for (const ir::Region* region : node.regions)
      for (const ir::Value* operand : node.operands)
        readers[operand] = std::move(readers[operand]) + region->parameters;
  });
  return !probes.empty() && anyIn(probes, reachable(readers, variables));
}

}  // namespace kiln::frontend
