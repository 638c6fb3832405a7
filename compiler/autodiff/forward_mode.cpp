#include "compiler/autodiff/forward_mode.h"

#include <algorithm>

#include "compiler/autodiff/custom_rules.h"
#include "compiler/autodiff/nested_gradients.h"
#include "compiler/autodiff/recompute.h"
#include "compiler/autodiff/rules.h"
#include "compiler/autodiff/tie_terms.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

bool holdsReverseLoop(const Region& region) {
  bool found = false;
  forEachNode(region, [&](const Node& node) { found |= node.op == Op::Loop && Loop::of(node).reverse; });
  return found;
}

class ForwardPass {
 public:
  /// The new code goes at the end of `place`.
  ForwardPass(const Activity& activity, Cloner primals, const Region& place)
      : activity_(activity), primals_(std::move(primals)) {
    if (!primals_.isEmpty()) return;
    // A loop that no tangent passes through, such as the search for a root, need not run again.
    for (const Node* node : activity.nodes())
      if (node->op == Op::Vjp || (holdsLoop(*node) && !activity.isActive(*node))) reused_.insert(node);
    if (place.parameters.empty()) return;
    const NodeSet own(place.nodes.begin(), place.nodes.end());
    const bool readsTapes = holdsReverseLoop({.nodes = activity.nodes()});
    for (const Node* node : activity.nodes()) {
      if (node->op != Op::Loop || own.contains(node)) continue;
      // A tape can be checkpointed only beside the loops that read it.
      invariant_[node] = readsTapes ? each(Loop::of(*node).carries, &Carry::final) : node->results;
    }
  }

  void addSeed(Builder& builder, const Value* x, Derivative tangent) {
    setTangent(x, seeds_[x] = add(builder, seeds_[x], widened(builder, tangent)));
  }

  void setTangent(const Value* primal, Derivative tangent) { tangents_[primal] = tangent; }

  Derivative tangentOf(const Value* primal) const {
    const auto found = tangents_.find(primal);
    return found == tangents_.end() ? Derivative{} : found->second;
  }

  Value* tangentOrZeros(Builder& builder, const Value* primal) const {
    return valueOrZeros(builder, tangentOf(primal), primal->type);
  }

  void propagate(const Builder& outer, const Region& region) {
    const SpectralFunctions spectralFunctions = findSpectralFunctions(region, activity_);
    for (const Node* node : region.nodes) {
      Builder builder = builderFor(outer, *node);
      const bool isActive = activity_.isActive(*node);
      for (const Value* result : node->results) tangents_.erase(result);
      if (isActive && node->op == Op::Loop) {
        pushLoop(builder, Loop::of(*node));
        if (invariant_.contains(node)) primals_.map(invariant_[node], invariant_[node]);
      } else if (isActive && !node->regions.empty() && !hasRule(*node)) {
        pushArms(builder, *node);
      } else {
        if (!reused_.contains(node)) recompute(builder, primals_, *node);
        if (isActive) node->op == Op::Vjp ? pushRequest(builder, *node) : push(builder, *node);
      }
      for (const SpectralFunction& function : spectralFunctions)
        if (function.result->producer == node) pushTies(builder, function);
      // One x may be computed from another.
      for (const Value* result : node->results)
        if (seeds_.contains(result)) setTangent(result, add(builder, tangentOf(result), seeds_[result]));
    }
  }

 private:
  void push(Builder& builder, const Node& node) {
    Derivatives tangents(node.operands.size());
    for (size_t i = 0; i < tangents.size(); ++i)
      if (isDifferentiable(node, i)) tangents[i] = tangentOf(node.operand(i));
    if (std::ranges::none_of(tangents, &Derivative::value)) return;
    tangents = (hasRule(node) ? kCustomRule : ruleOf(node.op))
                   .push(builder, *primals_[node.result()]->producer, tangents);
    for (size_t i = 0; i < tangents.size(); ++i) setTangent(node.result(i), widened(builder, tangents[i]));
  }

  void pushTies(Builder& builder, const SpectralFunction& function) {
    const Derivative tangent = tangentOf(function.factorization->operand(0));
    if (!tangent) return;
    const Derivative term = pushTieTerm(builder, function, primals_, tangent);
    setTangent(function.result, add(builder, tangentOf(function.result), term));
  }

  void pushRequest(Builder& builder, const Node& vjp) {
    const auto tangentOfInput = [&](const Value* input) { return tangentOf(input); };
    const Derivatives tangents = pushGradient(builder, vjp, tangentOfInput, primals_);
    for (size_t i = 0; i < tangents.size(); ++i) setTangent(vjp.result(i), tangents[i]);
  }

  /// For an `If`, or a `Call` without a rule.
  void pushArms(Builder& builder, const Node& node) {
    std::vector<Region*> branches;
    std::vector<bool> masked(node.results.size());
    for (const Region* original : node.regions) {
      Builder branch = builder.nested();
      propagate(branch, *original);
      Values& results = branch.region()->results = primals_[original->results];
      for (size_t i = 0; i < node.results.size(); ++i) {
        if (!activity_.isActive(node.result(i))) continue;
        results.push_back(tangentOrZeros(branch, original->results[i]));
        if (tangentOf(original->results[i]).masked) masked[i] = true;
      }
      branches.push_back(branch.region());
    }
    const Node* both = builder.addNode(node.op, primals_[node.operands], node.attribute, std::move(branches));
    primals_.map(node.results, both->results);
    int next = node.results.size();
    for (size_t i = 0; i < node.results.size(); ++i) {
      if (activity_.isActive(node.result(i))) setTangent(node.result(i), {both->result(next++), masked[i]});
    }
  }

  void pushLoop(Builder& builder, const Loop& original) {
    for (const Carry& carry : original.carries) maskedCarries_.note(carry, tangentOf(carry.initial));
    while (!tryPushLoop(builder, original)) {
    }
  }

  /// Gives up if the body masks a carry that it took to be unmasked.
  bool tryPushLoop(Builder& builder, const Loop& original) {
    LoopBuilder both(builder, original.capacity, primals_[original.count]);
    Loop& loop = both.loop();
    loop.reverse = original.reverse;
    loop.pin = original.pin;
    enterBody(builder, both, original);
    propagate(both.body(), *original.body);
    bool isStale = false;
    for (const Carry& carry : original.carries) isStale |= maskedCarries_.note(carry, tangentOf(carry.next));
    if (isStale) return false;

    loop.proceed = primals_[original.proceed];
    auto carry = loop.carries.begin();
    for (const Carry& primal : original.carries) {
      (carry++)->next = primals_[primal.next];
      if (activity_.isActive(primal.current)) (carry++)->next = tangentOrZeros(both.body(), primal.next);
    }
    for (const Output& output : original.outputs) {
      both.addOutput(primals_[output.part]);
      if (activity_.isActive(output.whole)) both.addOutput(tangentOrZeros(both.body(), output.part));
    }
    takeResults(both.finish(), original);
    return true;
  }

  void enterBody(Builder& builder, LoopBuilder& both, const Loop& original) {
    primals_.map(original.index, both.loop().index);
    for (const Carry& carry : original.carries) {
      primals_.map(carry.current, both.addCarry(primals_[carry.initial]));
      if (!activity_.isActive(carry.current)) continue;
      setTangent(carry.current,
                 maskedCarries_.of(carry, both.addCarry(tangentOrZeros(builder, carry.initial))));
    }
    for (const auto& [whole, element] : original.sequences) {
      primals_.map(element, both.addSequence(primals_[whole]));
      if (!activity_.isActive(element)) continue;
      setTangent(element, {both.addSequence(tangentOrZeros(builder, whole)), tangentOf(whole).masked});
    }
  }

  void takeResults(const Loop& both, const Loop& original) {
    primals_.map(original.stepsRun, both.stepsRun);
    auto carry = both.carries.begin();
    for (const Carry& primal : original.carries) {
      primals_.map(primal.final, (carry++)->final);
      if (activity_.isActive(primal.current))
        setTangent(primal.final, maskedCarries_.of(primal, (carry++)->final));
    }
    auto output = both.outputs.begin();
    for (const auto& [part, whole] : original.outputs) {
      primals_.map(whole, (output++)->whole);
      if (activity_.isActive(whole))
        setTangent(whole, {(output++)->whole, tangentOf(part).masked || !original.runsToCapacity()});
    }
  }

  const Activity& activity_;
  Cloner primals_;
  NodeSet reused_;  // Their own results serve the new code.
  /// Results of loops outside the one that the new code is in, such as a Jacobian's. What follows reads these
  /// and not their copies, so that it does not seem to depend on the direction.
  std::unordered_map<const Node*, Values> invariant_;
  MaskedCarries maskedCarries_;
  std::unordered_map<const Value*, Derivative> tangents_;
  std::unordered_map<const Value*, Derivative> seeds_;
};

}  // namespace

Derivatives forwardDerivative(Builder& builder, const Activity& activity, const Derivatives& tangents,
                              Cloner inputs) {
  ForwardPass forward(activity, std::move(inputs), *builder.region());
  for (size_t i = 0; i < tangents.size(); ++i) forward.addSeed(builder, activity.xs()[i], tangents[i]);
  forward.propagate(builder, {.nodes = activity.nodes()});
  Derivatives results;
  for (const Value* y : activity.ys()) results.push_back(forward.tangentOf(y));
  return results;
}

}  // namespace kiln::autodiff
