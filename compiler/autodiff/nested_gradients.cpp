#include "compiler/autodiff/nested_gradients.h"

#include <algorithm>

#include "compiler/autodiff/forward_mode.h"
#include "compiler/autodiff/reverse_mode.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

/// What a request differentiates.
struct Subject {
  std::vector<const Node*> gradients;
  bool hasLoop = false;
  bool isInOwnRegion = true;
};

void surveyRequests(const Region& region, const ProgramOrder& order,
                    std::vector<std::pair<const Node*, Subject>>& subjects) {
  const NodeSet own(region.nodes.begin(), region.nodes.end());
  for (const Node* request : region.nodes) {
    for (const Region* inner : request->regions) surveyRequests(*inner, order, subjects);
    if (kindOf(request->op) != OpKind::Request) continue;
    Subject& subject = subjects.emplace_back(request, Subject{}).second;
    const Activity activity(variablesOf(*request), {request->operand(0)}, order);
    forEachNode({.nodes = activity.nodes()}, [&](const Node& node) {
      if (node.op == Op::Vjp) subject.gradients.push_back(&node);
      subject.hasLoop |= node.op == Op::Loop;
    });
    subject.isInOwnRegion =
        std::ranges::all_of(activity.nodes(), [&](Node* node) { return own.contains(node); });
  }
}

}  // namespace

NodeSet gradientsToKeep(const Function& function) {
  int gradients = 0, loops = 0;
  forEachNode(*function.body, [&](const Node& node) {
    gradients += int{node.op == Op::Vjp};
    loops += int{node.op == Op::Loop};
  });
  if (gradients < 2 || loops == 0) return {};

  std::vector<std::pair<const Node*, Subject>> subjects;
  surveyRequests(*function.body, ProgramOrder(function), subjects);
  NodeSet pulled, pushed, kept;
  for (const auto& [request, subject] : subjects)
    (request->op == Op::Vjp ? pulled : pushed).insert(subject.gradients.begin(), subject.gradients.end());
  for (const auto& [request, subject] : subjects) {
    const bool isPlain = subject.gradients.empty() && subject.isInOwnRegion;
    if (subject.hasLoop && isPlain && pulled.contains(request) && !pushed.contains(request))
      kept.insert(request);
  }
  return kept;
}

std::vector<std::pair<Value*, Value*>> pullGradient(Builder& builder, const Node& vjp,
                                                    const Derivatives& cotangents, const Activity& outer,
                                                    const Cloner& primals) {
  const Activity inner(variablesOf(vjp), {vjp.operand(0)}, ProgramOrder());
  // One input may be computed from another, which is for the outer pass to follow. So each gets a new
  // variable.
  Cloner inputs;
  Values active, variables;
  for (Value* input : capturesOf({.nodes = inner.nodes()})) {
    inputs.map(input, primals[input]);
    if (!outer.isActive(input)) continue;
    inputs.map(active.emplace_back(input),
               variables.emplace_back(builder.add(Op::Variable, {primals[input]})));
  }
  const Derivative tangent = forwardDerivative(builder, inner, cotangents, inputs).front();
  if (!tangent) return {};

  std::vector<std::pair<Value*, Value*>> terms{{vjp.operand(1), tangent.value}};
  if (variables.empty()) return terms;
  const Derivatives gradients = reverseDerivative(
      builder, Activity(variables, {tangent.value}, ProgramOrder()), {seed(primals[vjp.operand(1)])});
  for (size_t i = 0; i < active.size(); ++i) terms.emplace_back(active[i], gradients[i].value);
  return terms;
}

}  // namespace kiln::autodiff
