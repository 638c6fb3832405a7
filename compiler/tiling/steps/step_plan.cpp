#include "compiler/tiling/steps/step_plan.h"

#include <algorithm>
#include <map>

#include "compiler/analysis/costs.h"
#include "compiler/analysis/uses.h"
#include "compiler/batching/batch_operation.h"
#include "compiler/batching/batcher.h"
#include "compiler/ir/walk.h"

namespace kiln::tiling {
namespace {

using namespace analysis;
using namespace batching;
using namespace ir;

constexpr int kExpensiveCost = 6;  // That of a division.
constexpr double kSmallTable = 64;
constexpr double kShortLength = 32;  // The most elements that are worth moving along with a scalar operation.

/// Integers are divided no faster in a batch, and the host of a GPU needs those like `t % 2` for its
/// branches.
bool isExpensive(const Node& node) {
  const bool divides = node.op == Op::Mod || node.op == Op::FloorDiv;
  if (divides && node.result()->rank() == 0 && !isFloat(node.result()->dtype())) return false;
  return infoOf(node.op).cost >= kExpensiveCost;
}

bool isCheap(const Node& node) {
  return isView(node) || (kindOf(node.op) == OpKind::Elementwise && !isExpensive(node));
}

bool isShort(const Node& node) {
  return isView(node) || (node.op != Op::Matmul && typicalCount(node.result()) <= kShortLength &&
                          (node.op != Op::Reduce || typicalCount(node.operand(0)) <= kShortLength));
}

/// Whether each step pays for the whole of a table anyway. If not, a copy of it for each step would cost far
/// more than the few elements that a step touches.
bool isMadeAnew(const Value* table) {
  const Node* maker = behindViews(table)->producer;
  return maker && maker->regions.empty() && infoOf(maker->op).lowering != Lowering::Write &&
         maker->op != Op::Select;
}

/// Whether the node is worth batching over steps, given the values that change from step to step.
bool suitsBatching(const Node& node, const ValueSet& varying) {
  switch (node.op) {
    case Op::Gather: return !varying.contains(node.operand(0)) || isMadeAnew(node.operand(0));
    case Op::Update:
    case Op::Scatter: return uniformConstant(node.operand(0)) || typicalCount(node.result()) <= kSmallTable;
    case Op::Concat:
    case Op::Reduce: return true;
    case Op::Matmul:
      return node.result()->rank() == 2 &&
             (!varying.contains(node.operand(0)) || !varying.contains(node.operand(1)));
    default: return kindOf(node.op) == OpKind::Elementwise || isView(node);
  }
}

/// Whether a product gains from more of the axis of size `rows`, for each of which it goes through all of
/// `matrix`.
bool wantsMoreRows(const Size& rows, const Value* matrix, const Thresholds& thresholds) {
  return isFloat(matrix->dtype()) && matrix->rank() == 2 &&
         typicalCount(matrix) >= thresholds.smallestBatchedMatrix &&
         !provablyAtMost(thresholds.enoughProductRows, rows);
}

class Planner {
 public:
  Planner(const Loop& loop, const Thresholds& thresholds)
      : loop_(loop), thresholds_(thresholds), uses_(*loop.body) {
    plan_.accumulators = Accumulators::of(loop);
    findVarying();
    findAtHand();
    findPredicates();
  }

  StepPlan plan() && {
    chooseSums();
    chooseAfter(&Planner::isProduct, &Planner::isBatchable);
    chooseAfter(&Planner::isScalarWork, &Planner::isShortAndBatchable);
    chooseBefore(&Planner::isProduct, &Planner::isBatchable);
    chooseBefore(&Planner::isScalarWork, &Planner::isShortAndBatchable);
    choosePassed();
    supplyAfter();
    findDelays();
    return std::move(plan_);
  }

 private:
  using Test = bool (Planner::*)(const Node&) const;

  bool isProduct(const Node& node) const { return gainsFromMoreSteps(node, plan_.varying, thresholds_); }
  bool sumsOverSteps(const Node& product) const {
    return wantsMoreRows(product.operand(0)->shape().back(), product.result(), thresholds_);
  }
  bool isScalarWork(const Node& node) const {
    return isExpensive(node) && infoOf(node.op).cost < kLibraryCallCost &&
           typicalCount(node.result()) < kTypicalLanes && !amongLibraryCalls_.contains(&node);
  }
  bool isBatchable(const Node& node) const {
    return node.op == Op::Matmul ? isProduct(node) : suitsBatching(node, plan_.varying);
  }
  bool isShortAndBatchable(const Node& node) const {
    return suitsBatching(node, plan_.varying) && isShort(node);
  }

  template <class Visit>
  void backwards(const Visit& visit) const {
    std::for_each(nodes_.rbegin(), nodes_.rend(), [&](const Node* node) { visit(*node); });
  }

  void findVarying() {
    plan_.varying.insert(loop_.body->parameters.begin(), loop_.body->parameters.end());
    for (const Node* node : loop_.body->nodes) {
      if (plan_.accumulators.increments.contains(node)) continue;
      if (node->op == Op::Require || (!hasEffect(*node) && !anyIn(inputsOf(*node), plan_.varying))) {
        plan_.invariant.insert(node);
      } else {
        plan_.varying.insert(node->results.begin(), node->results.end());
        nodes_.push_back(node);
      }
    }
  }

  void findAtHand() {
    const Values elements = each(loop_.sequences, &Sequence::element);
    const ValueSet isElement(elements.begin(), elements.end());
    atHand_ = isElement;
    atHand_.insert(loop_.index);
    for (const Carry& carry : loop_.carries)
      if (isElement.contains(carry.next)) atHand_.insert(carry.current);
  }

  /// A little scalar work is cheap enough to do for every step, but more may be what a rare branch avoids.
  void findPredicates() {
    const Predicates predicates(*loop_.body);
    std::map<Conjunction, double> work, libraryWork;  // Under each arm, with the arms inside it.
    for (const Node* node : nodes_) {
      for (Conjunction arm = predicates.of(*node); !arm.empty(); arm.pop_back()) {
        work[arm] += typicalWork(*node);
        if (infoOf(node->op).cost >= kLibraryCallCost) libraryWork[arm] += typicalWork(*node);
      }
    }
    NodeSet later(nodes_.begin(), nodes_.end());
    for (const Node* node : nodes_) {
      later.erase(node);
      if (isView(*node) && !plan_.predicates.contains(node->operand(0)->producer)) continue;
      Conjunction arm = predicates.of(*node);
      while (!arm.empty() && work[arm] < kLeastGatheredWork) arm.pop_back();
      // A `where` may compute its condition after its sides, which then cannot wait for it.
      std::erase_if(arm, [&](const Predicate& known) { return later.contains(known.condition->producer); });
      if (arm.empty()) continue;
      if (2 * libraryWork[arm] > work[arm]) amongLibraryCalls_.insert(node);
      plan_.predicates.emplace(node, std::move(arm));
    }
  }

  /// What the node needs when it is batched.
  Values needsOf(const Node& node) const {
    if (node.op == Op::Select && plan_.summed.contains(&node))
      return node.operands + Values{uniformConditionOf(node)};
    const auto predicate = plan_.predicates.find(&node);
    if (predicate == plan_.predicates.end() || plan_.summed.contains(&node)) return node.operands;
    return node.operands + each(predicate->second, &Predicate::condition);
  }

  void findDelays() {
    ValueSet read;
    for (const NodeSet* batched : {&plan_.before, &plan_.after, &plan_.summed})
      for (const Node* node : *batched)
        for (const Value* value : needsOf(*node)) read.insert(value);
    for (int i = 0; i < loop_.carries.size(); ++i)
      if (const Value* current = loop_.carries[i].current;
          atHand_.contains(current) && read.contains(current))
        plan_.delays.push_back(i);
  }

  /// Finds the products that reach an accumulator through sums and views alone.
  void chooseSums() {
    NodeSet summable;
    for (const Node* node : nodes_) {
      const bool pays = !isContraction(*node) || (node->op == Op::Matmul && sumsOverSteps(*node));
      if (pays && Batcher::isSummable(*node, plan_.varying, summable) && uses_.soleUser(node->result()))
        summable.insert(node);
    }
    ValueSet terms;
    for (const auto& [node, increment] : plan_.accumulators.increments) terms.insert(increment.term);
    backwards([&](const Node& node) {
      if (!anyIn(node.results, terms) || !summable.contains(&node)) return;
      plan_.summed.insert(&node);
      plan_.moved.insert(node.result());
      if (node.op != Op::Matmul) terms.insert(node.operands.begin(), node.operands.end());
    });
  }

  /// Moves each node that `pays`, with all that follows from it, if that `fits` and no carry waits for it.
  void chooseAfter(Test pays, Test fits) {
    ValueSet awaited{loop_.proceed};
    for (const Carry& carry : loop_.carries) awaited.insert(carry.next);
    NodeSet movable;
    backwards([&](const Node& node) {
      if (anyIn(node.results, plan_.moved)) return;
      if ((this->*fits)(node) && !anyIn(node.results, awaited)) {
        movable.insert(&node);
      } else {
        for (const Value* input : inputsOf(node)) awaited.insert(input);
      }
    });
    for (const Node* node : nodes_) {
      if (!movable.contains(node) || !((this->*pays)(*node) || anyIn(node->operands, plan_.moved))) continue;
      plan_.after.insert(node);
      plan_.moved.insert(node->result());
    }
  }

  /// Moves each node that `pays`, with all that leads to it, if that `fits` and waits for no carry.
  void chooseBefore(Test pays, Test fits) {
    ValueSet late;
    for (const Carry& carry : loop_.carries)
      if (!atHand_.contains(carry.current)) late.insert(carry.current);
    for (const Node* node : nodes_) {
      // Library calls gain nothing from a batch, and those that are made ahead of a break are wasted.
      const bool mayWaste = loop_.mayBreak() && infoOf(node->op).cost >= kLibraryCallCost;
      const bool isEarly =
          plan_.before.contains(node) || ((this->*fits)(*node) && !mayWaste && !anyIn(needsOf(*node), late));
      if (!isEarly || anyIn(node->results, plan_.moved))
        late.insert(node->results.begin(), node->results.end());
    }
    ValueSet wanted;
    backwards([&](const Node& node) {
      if (node.results.empty() || anyIn(node.results, late)) return;
      if (!(this->*pays)(node) && !wanted.contains(node.result())) return;
      plan_.before.insert(&node);
      for (const Value* value : needsOf(node)) wanted.insert(value);
    });
  }

  /// The loop repeats the cheap nodes that it needs, unless one merges several sequences into one.
  void choosePassed() {
    ValueSet expensive;
    for (const Node* node : nodes_) {
      const auto isMerged = [&](const Value* operand) {
        return expensive.contains(operand) && uses_.soleUser(operand);
      };
      const bool merges = isCheap(*node) && node->operands.size() > 1 &&
                          !plan_.moved.contains(node->result()) &&
                          std::all_of(node->operands.begin(), node->operands.end(), isMerged);
      if (merges) plan_.before.insert(node);
      if (!plan_.before.contains(node) || (isCheap(*node) && !anyIn(node->operands, expensive))) continue;
      expensive.insert(node->result());
      if (!isView(*node)) plan_.passed.insert(node->result());
    }
  }

  /// Gives the nodes after the loop their operands: by repeating cheap work, or else from new stacks.
  void supplyAfter() {
    ValueSet given = atHand_;
    for (const Output& output : loop_.outputs)
      if (!plan_.moved.contains(output.part)) given.insert(output.part);
    for (const Node* node : plan_.before) given.insert(node->result());

    ValueSet derivable = given;
    const auto isDerivable = [&](const Value* value) {
      return !plan_.varying.contains(value) || derivable.contains(value);
    };
    for (const Node* node : nodes_)
      if (isCheap(*node) && std::all_of(node->operands.begin(), node->operands.end(), isDerivable))
        derivable.insert(node->result());

    ValueSet wanted;
    backwards([&](const Node& node) {
      if (!anyIn(node.results, plan_.moved)) {
        const bool isNoSmaller = isView(node) && node.op != Op::Slice;  // Than the operand to stack instead.
        if (!isCheap(node) || !wanted.contains(node.result())) return;
        if (!isNoSmaller && !derivable.contains(node.result())) return;
        plan_.after.insert(&node);
      }
      for (const Value* operand : needsOf(node))
        if (plan_.varying.contains(operand) && !given.contains(operand)) wanted.insert(operand);
    });

    Values candidates = each(loop_.carries, &Carry::current);
    for (const Node* node : nodes_)
      if (!plan_.after.contains(node) && !plan_.summed.contains(node))
        candidates = std::move(candidates) + node->results;
    std::copy_if(candidates.begin(), candidates.end(), std::back_inserter(plan_.stacked),
                 [&](const Value* value) { return wanted.contains(value); });
  }

  const Loop& loop_;
  const Thresholds& thresholds_;
  Uses uses_;
  ValueSet atHand_;                 // The parameters that are known for all steps before the loop runs.
  std::vector<const Node*> nodes_;  // Those that vary, less the increments of accumulators.
  NodeSet amongLibraryCalls_;       // In an arm whose time goes to calls that stay in the loop.
  StepPlan plan_;
};

}  // namespace

bool gainsFromMoreSteps(const Node& node, const ValueSet& varying, const Thresholds& thresholds) {
  if (node.op != Op::Matmul || !suitsBatching(node, varying) || node.operand(0)->shape().back() == 1)
    return false;
  const int moving = varying.contains(node.operand(0)) ? 0 : 1;
  return wantsMoreRows(node.result()->shape()[moving], node.operand(1 - moving), thresholds);
}

StepPlan planSteps(const Loop& loop, const Thresholds& thresholds) {
  return Planner(loop, thresholds).plan();
}

}  // namespace kiln::tiling
