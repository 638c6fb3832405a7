#include "compiler/checks/exposure.h"

#include <limits>

#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"

namespace kiln::checks {

using namespace ir;

namespace {

/// The operands of which the node discards no element.
Values operandsKept(const Node& node) {
  if (node.op == Op::Select || node.op == Op::GuardedMul || node.op == Op::GuardedDiv)
    return {node.operand(0)};
  if (node.op == Op::ConvFilterGradient && node.get<Convolution>().isGuarded) return {node.operand(1)};
  const Guards guards = guardsIn(node.attribute);
  if (guards.left && guards.right) return {};
  return guards.any() ? Values{node.operand(guards.left ? 0 : 1)} : node.operands;
}

class ExposureWalk {
 public:
  void walk(const Region& region) {
    expose(region.results);
    used_.insert(region.results.begin(), region.results.end());
    for (auto place = region.nodes.rbegin(); place != region.nodes.rend(); ++place) {
      const Node& node = **place;
      used_.insert(node.operands.begin(), node.operands.end());
      if (node.op == Op::Loop) {
        walkLoop(Loop::of(node));
      } else if (!node.regions.empty()) {
        walkBranches(node);
      } else {
        walkPlain(node);
      }
    }
  }

  std::unordered_set<const Value*> exposed;

 private:
  void expose(const Values& values) { exposed.insert(values.begin(), values.end()); }

  void walkPlain(const Node& node) {
    if (node.results.empty()) return;
    // What only a derivative needed, such as a loss that is not returned.
    if (!node.origin.derivative && !used_.contains(node.result())) expose(node.results);
    if (!exposed.contains(node.result()) || testsForNan(node)) return;
    expose(operandsKept(node));
  }

  void walkLoop(const Loop& loop) {
    walk(*loop.body);
    for (const Carry& carry : loop.carries) exposed.insert(carry.initial);
    for (const auto& [whole, element] : loop.sequences) {
      if (exposed.contains(element)) exposed.insert(whole);
    }
  }

  void walkBranches(const Node& node) {
    expose(node.operands);
    for (const Region* branch : node.regions) {
      Values guarded = capturesOf(*branch);
      std::erase_if(guarded, [&](const Value* value) { return exposed.contains(value); });
      walk(*branch);
      for (const Value* value : guarded) exposed.erase(value);
    }
  }

  std::unordered_set<const Value*> used_;
};

}  // namespace

bool testsForNan(const Node& node) {
  if (!isComparison(node.op) || !isFloat(node.operand(0)->dtype())) return false;
  return node.origin.derivative || node.operand(0) == node.operand(1) ||
         isUniformly(node.operand(1), std::numeric_limits<double>::infinity());
}

std::unordered_set<const Value*> exposedValues(const Region& body) {
  ExposureWalk walk;
  walk.walk(body);
  return std::move(walk.exposed);
}

}  // namespace kiln::checks
