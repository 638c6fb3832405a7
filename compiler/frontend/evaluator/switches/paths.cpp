#include "compiler/frontend/evaluator/switches/paths.h"

namespace kiln::frontend {
namespace {

using ir::Op;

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

std::vector<ir::Flow> pathsThrough(const ir::Node& node, Passing passing) {
  if (node.op == Op::StopGradient) return {};
  std::vector<ir::Flow> paths;
  ir::Values sources = node.operands;
  if (hasRule(node)) {
    sources = std::move(sources) + capturesOf(*ir::Call::of(node).rule);
  } else if (!node.regions.empty()) {
    paths = flowsOf(node);
    sources = controlsOf(node);
  } else if (passing == Passing::Jumps && picksExtreme(node)) {
    sources.erase(sources.begin());
  }
  for (ir::Value* source : sources)
    for (ir::Value* result : node.results) paths.push_back({source, result});
  return paths;
}

}  // namespace

bool testsForNan(const ir::Node* node) {
  return node && (node->op == Op::Equal || node->op == Op::NotEqual) && node->operand(0) == node->operand(1);
}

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

Paths::Paths(const ir::Region& region, Passing passing) {
  forEachNode(region, [&](const ir::Node& node) {
    for (const auto& [from, to] : pathsThrough(node, passing))
      if (passing != Passing::Derivatives || (isFloat(from->dtype()) && isFloat(to->dtype()))) add(from, to);
  });
}

void Paths::add(ir::Value* from, ir::Value* to) {
  readers_[from].push_back(to);
  sources_[to].push_back(from);
}

ir::ValueSet Paths::after(const ir::Values& values) const { return reachable(readers_, values, {}); }

ir::ValueSet Paths::before(const ir::Values& values, const ir::Values& ends) const {
  return reachable(sources_, values, {ends.begin(), ends.end()});
}

ir::ValueSet Paths::reachable(const Edges& edges, ir::Values pending, ir::ValueSet reached) {
  while (!pending.empty()) {
    const ir::Value* value = pending.back();
    pending.pop_back();
    const auto next = edges.find(value);
    if (reached.insert(value).second && next != edges.end()) pending = std::move(pending) + next->second;
  }
  return reached;
}

}  // namespace kiln::frontend
