#include "compiler/passes/contract.h"

#include <algorithm>

#include "compiler/analysis/accumulators.h"
#include "compiler/analysis/parent_regions.h"
#include "compiler/analysis/uses.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/expr.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/rules.h"

namespace kiln::passes {

using namespace analysis;
using namespace ir;

namespace {

/// A float sum whose rounding is Kiln's to choose.
bool isFreeSum(const Node* node) {
  return node && (node->op == Op::Add || node->op == Op::Sub) && isFloat(node->result()->dtype()) &&
         !node->origin.asWritten;
}

struct Addend {
  Value* value;
  bool negative = false;
};

/// What the choices depend on, as of when this was made.
class Survey {
 public:
  explicit Survey(Region& body) : uses_(body), parents_(body) { visit(body); }

  /// Whether the node adds to a carry that nothing else reads.
  bool accumulates(const Node& node) const { return accumulations_.contains(&node); }

  /// Whether `user` is alone in reading the value, and stands beside its producer.
  bool owns(const Node& user, const Value* value) const {
    return uses_.soleUser(value) == &user && value->producer &&
           parents_.of(*value->producer) == parents_.of(user);
  }

  const Node* soleUser(const Value* value) const { return uses_.soleUser(value); }

  /// How long after the start of its step a value can be ready; 0 if it waits for no carry.
  int64_t delay(const Value* value) const {
    const auto found = delays_.find(value);
    return found == delays_.end() ? 0 : found->second;
  }

  /// Lets a new value stand for one that was surveyed.
  Value* standIn(Value* replacement, const Value* original) {
    delays_[replacement] = delay(original);
    return replacement;
  }

 private:
  void visit(const Region& region) {
    for (const Node* node : region.nodes) {
      if (node->op == Op::Loop) startLoop(Loop::of(*node));
      for (const Region* inner : node->regions) visit(*inner);
      int64_t latest = 0;
      for (const Value* operand : node->operands) latest = std::max(latest, delay(operand));
      if (latest == 0 || node->op == Op::Loop) continue;
      for (const Value* result : node->results) delays_[result] = latest + infoOf(node->op).cost;
    }
  }

  void startLoop(const Loop& loop) {
    for (const Carry& carry : loop.carries) delays_[carry.current] = 1;
    const Accumulators accumulators = Accumulators::of(loop);
    for (const auto& [node, increment] : accumulators.increments) accumulations_.insert(node);
  }

  Uses uses_;
  ParentRegions parents_;
  NodeSet accumulations_;
  std::unordered_map<const Value*, int64_t> delays_;
};

bool isReorderable(const Node* node, const Survey& survey) {
  return isFreeSum(node) && !survey.accumulates(*node);
}

std::vector<Addend> addendsOf(const Node& root, const Survey& survey) {
  std::vector<Addend> addends;
  std::vector<std::pair<const Node*, bool>> sums{{&root, false}};
  while (!sums.empty()) {
    const auto [sum, negative] = sums.back();
    sums.pop_back();
    for (const int side : {0, 1}) {
      const Addend addend{sum->operand(side), negative != (side == 1 && sum->op == Op::Sub)};
      if (survey.owns(*sum, addend.value) && isReorderable(addend.value->producer, survey)) {
        sums.emplace_back(addend.value->producer, addend.negative);
      } else {
        addends.push_back(addend);
      }
    }
  }
  return addends;
}

Value* addLatestLast(Builder& builder, const Node& root, Survey& survey) {
  if (!isReorderable(&root, survey) || survey.delay(root.result()) == 0) return nullptr;
  const Node* user = survey.soleUser(root.result());
  if (isReorderable(user, survey) && survey.owns(*user, root.result())) return nullptr;
  std::vector<Addend> addends = addendsOf(root, survey);
  if (addends.size() < 3) return nullptr;
  std::sort(addends.begin(), addends.end(), [&](const Addend& a, const Addend& b) {
    return std::pair(survey.delay(a.value), a.value->id) < std::pair(survey.delay(b.value), b.value->id);
  });
  Addend total = addends.front();
  for (auto next = addends.begin() + 1; next != addends.end(); ++next) {
    if (total.negative == next->negative) {
      total.value = builder.add(Op::Add, {total.value, next->value});
    } else {
      total = {builder.add(
          Op::Sub, total.negative ? Values{next->value, total.value} : Values{total.value, next->value})};
    }
  }
  // A sum's leftmost addend is never subtracted, so the total has come out positive.
  return survey.standIn(total.value, root.result());
}

/// Of two products, the later is fused, since the other is ready by then.
Value* fuse(Builder& builder, const Node& sum, Survey& survey) {
  const auto isFusable = [&](int side) {
    const Value* term = sum.operand(side);
    return (term->producerIf(Op::Mul) || term->producerIf(Op::GuardedMul)) && survey.owns(sum, term);
  };
  if (!isFusable(0) && !isFusable(1)) return nullptr;
  const bool firstIsLater = survey.delay(sum.operand(0)) > survey.delay(sum.operand(1));
  const int side = !isFusable(1) || (isFusable(0) && firstIsLater) ? 0 : 1;
  const Node& product = *sum.operand(side)->producer;
  // A sum of cotangents belongs to no one line.
  builder.origin.span = product.origin.span;
  Expr a(builder, product.operand(0));
  Expr b(builder, product.operand(1));
  Expr addend(builder, sum.operand(1 - side));
  if (sum.op == Op::Sub) {
    Expr& subtracted = side == 0 ? addend : b->producerIf(Op::Broadcast) ? b : a;
    subtracted = -subtracted;
  }
  const Op fused = product.op == Op::Mul ? Op::Fma : Op::GuardedFma;
  return survey.standIn(apply(fused, {a, b, addend}).value(), sum.result());
}

void fuseAll(Function& function, bool accumulations) {
  removeDeadCode(function);
  Survey survey(*function.body);
  applyRule(function.graph, *function.body, [&](Builder& builder, const Node& node) {
    return isFreeSum(&node) && survey.accumulates(node) == accumulations ? fuse(builder, node, survey)
                                                                         : nullptr;
  });
  removeDeadCode(function);
}

}  // namespace

void contract(Function& function) {
  Survey survey(*function.body);
  applyRule(function.graph, *function.body,
            [&](Builder& builder, const Node& node) { return addLatestLast(builder, node, survey); });
  fuseAll(function, false);
}

void contractAccumulations(Function& function) { fuseAll(function, true); }

}  // namespace kiln::passes
