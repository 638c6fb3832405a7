#include "compiler/autodiff/reverse_mode.h"

#include <algorithm>

#include "compiler/analysis/accumulators.h"
#include "compiler/autodiff/custom_rules.h"
#include "compiler/autodiff/nested_gradients.h"
#include "compiler/autodiff/recompute.h"
#include "compiler/autodiff/rules.h"
#include "compiler/autodiff/tie_terms.h"
#include "compiler/ir/control_flow.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

/// Makes a loop stack the value that each carry has at the start of each step.
Values addTapes(Graph& graph, Node& node) {
  Loop loop = Loop::of(node);
  const size_t first = loop.outputs.size();
  for (const Carry& carry : loop.carries) loop.outputs.push_back({carry.current});
  loop.storeIn(node, graph);
  Values tapes;
  for (size_t i = first; i < loop.outputs.size(); ++i) {
    tapes.push_back(loop.outputs[i].whole);
    tapes.back()->name = loop.outputs[i].part->name;
  }
  return tapes;
}

/// A loop over examples needs no tape. Its reverse loop may run in the same order, and repeats nearly all its
/// work, so it can give the same results at no cost.
bool isHeavyMap(const Node& node) {
  const Loop loop = Loop::of(node);
  const auto isHeavy = [](const Node* inner) {
    const WorkRule work = infoOf(inner->op).work;
    return !inner->regions.empty() || work == WorkRule::Volume || work == WorkRule::Taps ||
           infoOf(inner->op).cost >= infoOf(Op::Exp).cost;
  };
  return !loop.mayBreak() && std::ranges::any_of(loop.body->nodes, isHeavy) &&
         analysis::RunningSums::of(loop).currents.size() == loop.carries.size();
}

/// Whether each run of a loop sums a captured value's cotangent from zero. One running sum through nested
/// loops saves a tensor, but would round away the small terms of an f32.
bool isSummedApart(const Value* capture) { return capture->rank() == 0 && capture->dtype() == DType::F32; }

/// The rows that a loop gave for a sequence, which may be longer or shorter than the loop's capacity.
Contribution rowsOf(Builder& builder, Derivative rows, const Value* sequence) {
  if (rows.value->type == sequence->type) return {rows};
  const Size shared = minimum(rows.value->shape()[0], sequence->shape()[0]);
  return {{builder.slice(rows.value, 0, 0, shared)}, Window::along(sequence->shape(), 0, 0, shared)};
}

/// Goes backwards through one region. Cotangents belong to the original values, and `primals` gives the
/// values that the new code may read in their place.
class ReversePass {
 public:
  ReversePass(const Activity& activity, Cloner& primals, MaskedCarries& maskedCarries, const Builder& builder)
      : activity_(activity), primals_(primals), maskedCarries_(maskedCarries), builder_(builder) {}

  void add(const Value* primal, Derivative cotangent) {
    if (activity_.isActive(primal)) cotangents_.add(builder_, primal, {cotangent});
  }

  Derivative total(const Value* primal) { return cotangents_.total(builder_, primal); }
  Value* totalOrZeros(const Value* primal) { return valueOrZeros(builder_, total(primal), primal->type); }

  void propagate(const Region& region) {
    const Builder outer = builder_;
    const SpectralFunctions spectralFunctions = findSpectralFunctions(region, activity_);
    for (auto place = region.nodes.rbegin(); place != region.nodes.rend(); ++place) {
      const Node& node = **place;
      if (!activity_.isActive(node)) continue;
      builder_ = builderFor(outer, node);
      for (const SpectralFunction& function : spectralFunctions)
        if (function.result->producer == &node) pullTies(function);
      Node& copy = *primals_[node.result()]->producer;
      if (node.op == Op::Loop) {
        pullLoop(node, copy);
      } else if (node.op == Op::Vjp) {
        pullRequest(node);
      } else if (!node.regions.empty() && !hasRule(node)) {
        pullArms(node);
      } else {
        pull(node, copy);
      }
    }
    builder_ = outer;
  }

 private:
  ReversePass nested(const Builder& builder) const { return {activity_, primals_, maskedCarries_, builder}; }

  void recomputeAndPropagate(const Region& region) {
    for (const Node* node : region.nodes) recompute(builder_, primals_, *node);
    propagate(region);
  }

  void pull(const Node& node, const Node& copy) {
    Derivatives cotangents;
    for (const Value* result : node.results) cotangents.push_back(total(result));
    if (std::ranges::none_of(cotangents, &Derivative::value)) return;
    std::vector<bool> wanted(node.operands.size());
    for (size_t i = 0; i < wanted.size(); ++i)
      wanted[i] = activity_.isActive(node.operand(i)) && isDifferentiable(node, i);
    std::vector<Contribution> contributions =
        (hasRule(node) ? kCustomRule : ruleOf(node.op)).pull(builder_, copy, cotangents, wanted);
    for (size_t i = 0; i < wanted.size(); ++i)
      if (wanted[i]) cotangents_.add(builder_, node.operand(i), std::move(contributions[i]));
  }

  void pullTies(const SpectralFunction& function) {
    const Derivative cotangent = total(function.result);
    if (!cotangent) return;
    if (const Derivative term = pullTieTerm(builder_, function, primals_, cotangent))
      add(function.factorization->operand(0), term);
  }

  void pullRequest(const Node& vjp) {
    Derivatives cotangents;
    for (const Value* result : vjp.results) cotangents.push_back(total(result));
    if (std::ranges::none_of(cotangents, &Derivative::value)) return;
    for (const auto& [input, term] : pullGradient(builder_, vjp, cotangents, activity_, primals_))
      add(input, {term});
  }

  /// Work that only a region uses must add nothing if the region does not run, so this is masked.
  void handBack(const Value* capture, Value* cotangent) { cotangents_.resume(capture, {cotangent, true}); }

  /// For an `If`, or a `Call` without a rule. Each arm takes over the running cotangents of the outer values,
  /// and hands them back.
  void pullArms(const Node& node) {
    const Values captures = activity_.activeCaptures(node);
    std::vector<Region*> branches;
    for (const Region* original : node.regions) {
      ReversePass branch = nested(builder_.nested());
      for (const Value* capture : captures) branch.cotangents_.resume(capture, total(capture));
      for (size_t i = 0; i < node.results.size(); ++i)
        branch.add(original->results[i], total(node.result(i)));
      branch.recomputeAndPropagate(*original);

      Region* region = branches.emplace_back(branch.builder_.region());
      for (const Value* capture : captures) region->results.push_back(branch.totalOrZeros(capture));
    }
    const Node* adjoint =
        builder_.addNode(node.op, primals_[node.operands], node.attribute, std::move(branches));
    for (size_t i = 0; i < captures.size(); ++i) handBack(captures[i], adjoint->result(i));
  }

  void pullLoop(const Node& node, Node& copy) {
    // Only a gradient, which has been dealt with, may lead from it to y.
    if (std::ranges::none_of(node.results, [&](const Value* result) { return total(result).value; })) return;
    for (const Carry& carry : Loop::of(node).carries) maskedCarries_.note(carry, total(carry.final));
    const bool repeatsResults = isHeavyMap(node);
    const Values tapes = repeatsResults ? Values{} : addTapes(builder_.graph(), copy);
    while (!tryPullLoop(node, tapes, repeatsResults)) {
    }
  }

  /// The reverse loop carries the cotangents of the captured values, and then those of the active carries.
  /// Gives up if the body masks a carry that it took to be unmasked.
  bool tryPullLoop(const Node& node, const Values& tapes, bool repeatsResults) {
    const Loop original = Loop::of(node);
    const Values captures = activity_.activeCaptures(node);
    std::vector<Carry> carries = original.carries;
    std::erase_if(carries, [&](const Carry& carry) { return !activity_.isActive(carry.current); });
    std::vector<Sequence> sequences = original.sequences;
    std::erase_if(sequences, [&](const Sequence& sequence) { return !activity_.isActive(sequence.element); });

    LoopBuilder reverse(builder_, original.capacity,
                        primals_[original.mayBreak() ? original.stepsRun : original.count]);
    readForwardLoop(reverse, original, tapes);
    ReversePass step = nested(reverse.body());
    for (const Value* capture : captures) {
      Value* start =
          isSummedApart(capture) ? valueOrZeros(builder_, {}, capture->type) : totalOrZeros(capture);
      step.cotangents_.resume(capture, {namedAfter(capture, reverse.addCarry(start))});
    }
    for (const Carry& carry : carries) {
      Value* later = namedAfter(carry.current, reverse.addCarry(totalOrZeros(carry.final)));
      step.add(carry.next, maskedCarries_.of(carry, later));
    }
    for (const auto& [part, whole] : original.outputs) {
      if (const Derivative rows = total(whole))
        step.add(part, {reverse.addSequence(rows.value), rows.masked});
    }
    if (repeatsResults) {
      for (const Carry& carry : original.carries)
        primals_.map(carry.current, reverse.addCarry(primals_[carry.initial]));
    }
    step.recomputeAndPropagate(*original.body);
    bool isStale = false;
    for (const Carry& carry : carries) isStale |= maskedCarries_.note(carry, step.total(carry.current));
    if (isStale) return false;

    auto adjoint = reverse.loop().carries.begin();
    for (const Value* capture : captures) (adjoint++)->next = step.totalOrZeros(capture);
    for (const Carry& carry : carries) (adjoint++)->next = step.totalOrZeros(carry.current);
    for (const Sequence& sequence : sequences) reverse.addOutput(step.totalOrZeros(sequence.element));
    if (repeatsResults) {
      reverse.loop().reverse = original.reverse;
      for (const Carry& carry : original.carries) (adjoint++)->next = primals_[carry.next];
      for (const Output& output : original.outputs) reverse.addOutput(primals_[output.part]);
    }
    const Loop result = reverse.finish();
    if (repeatsResults) noteRepeats(original, result);

    for (size_t i = 0; i < captures.size(); ++i) {
      Value* sum = result.carries[i].final;
      isSummedApart(captures[i]) ? add(captures[i], {sum, true}) : handBack(captures[i], sum);
    }
    for (size_t i = 0; i < carries.size(); ++i)
      add(carries[i].initial, maskedCarries_.of(carries[i], result.carries[captures.size() + i].final));
    for (size_t i = 0; i < sequences.size(); ++i) {
      const auto [whole, element] = sequences[i];
      const Derivative rows{result.outputs[i].whole,
                            step.total(element).masked || !original.runsToCapacity()};
      cotangents_.add(builder_, whole, rowsOf(builder_, rows, whole));
    }
    return true;
  }

  /// The repeated carries and outputs come last in `reverse`.
  void noteRepeats(const Loop& original, const Loop& reverse) {
    auto carry = reverse.carries.end() - original.carries.size();
    for (const Carry& repeated : original.carries) primals_[repeated.final]->repeatedBy = carry++->final;
    auto output = reverse.outputs.end() - original.outputs.size();
    for (const Output& repeated : original.outputs) primals_[repeated.whole]->repeatedBy = output++->whole;
  }

  /// Gives each step of `reverse` the index, carries and elements that the forward step had.
  void readForwardLoop(LoopBuilder& reverse, const Loop& original, const Values& tapes) {
    reverse.loop().reverse = !original.reverse;
    reverse.loop().pin = original.pin;
    primals_.map(original.index, reverse.loop().index);
    const auto readAgain = [&](const Value* parameter, Value* rows) {
      Value* element = reverse.addSequence(rows);
      element->name = parameter->name;
      primals_.map(parameter, element);
    };
    for (size_t i = 0; i < tapes.size(); ++i) readAgain(original.carries[i].current, tapes[i]);
    for (const auto& [whole, element] : original.sequences) readAgain(element, primals_[whole]);
  }

  const Activity& activity_;
  Cloner& primals_;
  MaskedCarries& maskedCarries_;
  Builder builder_;
  Cotangents cotangents_;
};

}  // namespace

Derivatives reverseDerivative(Builder& builder, const Activity& activity, const Derivatives& cotangents) {
  Cloner primals;
  MaskedCarries maskedCarries;
  ReversePass reverse(activity, primals, maskedCarries, builder);
  for (size_t i = 0; i < cotangents.size(); ++i) reverse.add(activity.ys()[i], cotangents[i]);
  reverse.propagate({.nodes = activity.nodes()});
  Derivatives gradients;
  for (const Value* x : activity.xs()) gradients.push_back(reverse.total(x));
  return gradients;
}

}  // namespace kiln::autodiff
