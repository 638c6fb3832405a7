#include "compiler/autodiff/nested_gradients.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/autodiff/forward_mode.h"
#include "compiler/autodiff/recompute.h"
#include "compiler/autodiff/reverse_mode.h"
#include "compiler/ir/rewrite.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

/// What a request differentiates.
struct Subject {
  NodeSet gradients;
  bool hasLoop = false;
  bool hasUnboundedLoop = false;  // Those of the requests inside it count too.
  bool isInOwnRegion = true;
};

using Subjects = std::unordered_map<const Node*, Subject>;

void surveyRequests(const Region& region, const ProgramOrder& order, Subjects& subjects) {
  const NodeSet own(region.nodes.begin(), region.nodes.end());
  for (const Node* request : region.nodes) {
    for (const Region* inner : request->regions) surveyRequests(*inner, order, subjects);
    if (kindOf(request->op) != OpKind::Request) continue;
    Subject& subject = subjects[request];
    const Activity activity(variablesOf(*request), {request->operand(0)}, order);
    forEachNode({.nodes = activity.nodes()}, [&](const Node& node) {
      if (node.op == Op::Vjp) subject.gradients.insert(&node);
      subject.hasLoop |= node.op == Op::Loop;
      subject.hasUnboundedLoop |= node.op == Op::Loop && isUnbounded(node.get<LoopForm>().capacity);
      if (kindOf(node.op) != OpKind::Request) return;
      // Its expansion holds copies of what it differentiates.
      const Subject& inner = subjects.at(&node);
      subject.gradients.insert(inner.gradients.begin(), inner.gradients.end());
      subject.hasUnboundedLoop |= inner.hasUnboundedLoop;
    });
    subject.isInOwnRegion =
        std::ranges::all_of(activity.nodes(), [&](Node* node) { return own.contains(node); });
  }
}

/// The code that a `Vjp` differentiates, computed again from variables of its own.
struct SubjectCopy {
  Value* y = nullptr;
  Values xs;
  std::vector<std::pair<Value*, Value*>> inputs;  // Each float that the code reads, and its new variable.

  SubjectCopy(Builder& builder, const Node& vjp, const Cloner& primals) {
    const Activity subject(variablesOf(vjp), {vjp.operand(0)}, ProgramOrder());
    Cloner copies;
    for (Value* input : capturesOf({{}, subject.nodes(), subject.ys()})) {
      copies.map(input, primals[input]);
      if (!isFloat(input->dtype())) continue;
      copies.map(input, inputs.emplace_back(input, builder.add(Op::Variable, {primals[input]})).second);
    }
    // An x that is computed from another is moved by an offset, which no later copy of this code replaces.
    for (Value* x : subject.xs())
      xs.push_back(copies[x] != x ? copies[x] : builder.add(Op::Variable, {builder.zeros(x->type)}));
    for (const Node* node : subject.nodes()) {
      recompute(builder, copies, *node);
      for (size_t i = 0; i < xs.size(); ++i)
        if (Value* x = subject.xs()[i]; x->producer == node)
          copies.map(x, builder.add(Op::Add, {copies[x], xs[i]}));
    }
    y = copies[vjp.operand(0)];
  }

  Values gradientsOf(Builder& builder, Value* value, Value* cotangent) const {
    return builder.addNode(Op::Vjp, Values{value, builder.cast(cotangent, value->dtype())} + xs)->results;
  }
};

/// Makes each of the requests differentiate code of its own region.
void moveSubjects(Function& function, const NodeSet& requests) {
  rewriteNodes(function.graph, *function.body, [&](Builder& builder, Node& vjp) -> std::optional<Values> {
    if (!requests.contains(&vjp)) return std::nullopt;
    const SubjectCopy subject(builder, vjp, {});
    return subject.gradientsOf(builder, subject.y, vjp.operand(1));
  });
}

}  // namespace

NodeSet gradientsToKeep(Function& function) {
  int gradients = 0, loops = 0;
  forEachNode(*function.body, [&](const Node& node) {
    gradients += int{node.op == Op::Vjp};
    loops += int{node.op == Op::Loop};
  });
  if (gradients < 2 || loops == 0) return {};

  Subjects subjects;
  surveyRequests(*function.body, ProgramOrder(function), subjects);
  NodeSet pulled, pushed, kept, elsewhere;
  for (const auto& [request, subject] : subjects)
    (request->op == Op::Vjp ? pulled : pushed).insert(subject.gradients.begin(), subject.gradients.end());
  for (const auto& [request, subject] : subjects) {
    // A loop that data ends can be reversed in no other way. Others are, if that repeats no work.
    const bool isPlain = subject.hasLoop && subject.gradients.empty() && subject.isInOwnRegion;
    if (pulled.contains(request) && (subject.hasUnboundedLoop || (isPlain && !pushed.contains(request))))
      (subject.isInOwnRegion ? kept : elsewhere).insert(request);
  }
  if (elsewhere.empty()) return kept;
  moveSubjects(function, elsewhere);
  return gradientsToKeep(function);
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

Derivatives pushGradient(Builder& builder, const Node& vjp,
                         const std::function<Derivative(const Value*)>& tangentOf, const Cloner& primals) {
  const ProgramOrder order = ProgramOrder::beforeNewValues(builder.graph());
  const SubjectCopy subject(builder, vjp, primals);
  Values moved;
  Derivatives seeds;
  for (const auto& [input, variable] : subject.inputs) {
    if (!tangentOf(input)) continue;
    moved.push_back(variable);
    seeds.push_back(tangentOf(input));
  }

  Derivatives tangents(vjp.results.size());
  const auto addGradients = [&](Value* value, Value* cotangent) {
    if (!value || !cotangent) return;
    const Values terms = subject.gradientsOf(builder, value, cotangent);
    for (size_t i = 0; i < terms.size(); ++i) tangents[i] = add(builder, tangents[i], {terms[i]});
  };
  addGradients(forwardDerivative(builder, Activity(moved, {subject.y}, order), seeds).front().value,
               primals[vjp.operand(1)]);
  addGradients(subject.y, tangentOf(vjp.operand(1)).value);
  return tangents;
}

}  // namespace kiln::autodiff
