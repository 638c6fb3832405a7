#include "compiler/passes/form_branches.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compiler/analysis/costs.h"
#include "compiler/analysis/predicates.h"
#include "compiler/analysis/uses.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/rules.h"

namespace kiln::passes {

using namespace analysis;
using namespace ir;

namespace {

Value* behindReshapes(Value* value) {
  while (const Node* reshape = value->producerIf(Op::Reshape)) value = reshape->operand(0);
  return value;
}

bool isAddition(const Node& node) {
  return node.op == Op::Add || node.op == Op::Sub ||
         (node.op == Op::Update && node.get<WindowWrite>().write == Write::Add);
}

/// The operand of a selection by one scalar that is not a zero which the addition may skip, or else 0.
int addedSideOf(const Node* select, const Node& addition) {
  if (!select || !uniformConditionOf(*select)) return 0;
  for (const int side : {1, 2}) {
    if (!isUniformly(select->operand(side), 0)) continue;
    const bool keepsZeros =
        std::signbit(uniformConstant(select->operand(side))->floatAt(0)) == (addition.op != Op::Sub);
    if (keepsZeros || !addition.origin.asWritten || !isFloat(addition.result()->dtype())) return 3 - side;
  }
  return 0;
}

Value* addWhereSelected(Builder& builder, const Node& addition, Value* sum, Value* term) {
  term = behindReshapes(term);
  const int side = addedSideOf(term->producer, addition);
  if (side == 0)
    return rebuild(builder, addition, {sum, builder.reshape(term, addition.operand(1)->shape())});
  Value* condition = uniformConditionOf(*term->producer);
  const bool continues = sum->producer && uniformConditionOf(*sum->producer) == condition;
  Values operands = continues ? sum->producer->operands : Values{condition, sum, sum};
  operands[side] = addWhereSelected(builder, addition, operands[side], term->producer->operand(side));
  return builder.select(condition, operands[1], operands[2]);
}

/// `sum + select(p, t, 0)` as `select(p, sum + t, sum)`, so that a step which skips a tensor does not touch
/// it.
Value* sinkAddition(Builder& builder, const Node& node) {
  if (!isAddition(node) || node.result()->rank() == 0) return nullptr;
  if (addedSideOf(behindReshapes(node.operand(1))->producer, node) == 0) return nullptr;
  return addWhereSelected(builder, node, node.operand(0), node.operand(1));
}

/// Selections by one condition that do not depend on each other, and the nodes that only their operands need.
struct Diamond {
  Value* condition;
  std::vector<Node*> selects;
  std::unordered_map<const Node*, int> arms;  // 0 if the node matters where the condition holds, or else 1.
  NodeSet dependents;                         // The nodes among the selections that must wait for them.
};

class BranchFormer {
 public:
  BranchFormer(Graph& graph, Region& region)
      : graph_(graph), region_(region), uses_(region, Uses::Depth::Outermost) {
    for (Node* node : region.nodes) {
      if (const Value* condition = uniformConditionOf(*node)) selectsBy_[condition].push_back(node);
      places_.emplace(node, places_.size());
    }
  }

  /// An outer selection comes after the inner ones, so going backwards forms the outer branch first.
  void run(double leastWork) {
    const std::vector<Node*> nodes = region_.nodes;
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      Value* condition = uniformConditionOf(**node);
      if (!condition) continue;
      for (std::vector<Node*>& pending = selectsBy_[condition]; !pending.empty();) {
        Diamond diamond = takeSelects(condition, pending);
        findArms(diamond);
        if (scatters(diamond) || workOf(diamond) >= leastWork) build(diamond);
      }
    }
  }

 private:
  /// Takes the first of the `pending` selections, and all that do not depend on those taken.
  Diamond takeSelects(Value* condition, std::vector<Node*>& pending) const {
    Diamond diamond{condition};
    std::erase_if(pending, [&](const Node* select) { return !places_.contains(select); });
    if (pending.empty()) return diamond;
    std::ranges::sort(pending, {}, [&](const Node* select) { return places_.at(select); });
    ValueSet late;
    bool effectIsLate = false;
    const NodeSet candidates(pending.begin(), pending.end());
    for (size_t place = places_.at(pending.front()); place <= places_.at(pending.back()); ++place) {
      Node* node = region_.nodes[place];
      if (anyIn(inputsOf(*node), late) || (effectIsLate && hasEffect(*node))) {
        diamond.dependents.insert(node);
        effectIsLate |= hasEffect(*node);
      } else if (candidates.contains(node)) {
        diamond.selects.push_back(node);
      } else {
        continue;
      }
      late.insert(node->results.begin(), node->results.end());
    }
    std::erase_if(pending, [&](const Node* select) { return !diamond.dependents.contains(select); });
    return diamond;
  }

  void findArms(Diamond& diamond) const {
    const NodeSet selects(diamond.selects.begin(), diamond.selects.end());
    for (const int arm : {0, 1}) {
      const auto isUsedOnlyInArm = [&](const Value* value) {
        return std::ranges::all_of(uses_.of(value), [&](const Node* user) {
          if (selects.contains(user)) return user->operand(0) != value && user->operand(2 - arm) != value;
          const auto found = diamond.arms.find(user);
          return found != diamond.arms.end() && found->second == arm;
        });
      };
      Values pending;
      for (const Node* select : diamond.selects) pending.push_back(select->operand(1 + arm));
      while (!pending.empty()) {
        const Node* node = pending.back()->producer;
        pending.pop_back();
        if (!places_.contains(node) || diamond.arms.contains(node) || hasEffect(*node) ||
            !std::ranges::all_of(node->results, isUsedOnlyInArm))
          continue;
        diamond.arms.emplace(node, arm);
        pending = std::move(pending) + inputsOf(*node);
      }
    }
  }

  /// A selection would copy the table, and then wait for the one element that was stored in it.
  static bool scatters(const Diamond& diamond) {
    return std::ranges::any_of(diamond.arms,
                               [](const auto& member) { return member.first->op == Op::Scatter; });
  }

  static double workOf(const Diamond& diamond) {
    double work = 0;
    for (const auto& [node, arm] : diamond.arms) work += typicalVectorWork(*node);
    // A branch writes in place, where a selection would make a whole new tensor.
    for (const Node* select : diamond.selects)
      work += select->result()->rank() > 0 ? typicalVectorWork(*select) : 0;
    return work;
  }

  void build(const Diamond& diamond) {
    Region* arms[] = {graph_.newRegion(), graph_.newRegion()};
    for (const Node* select : diamond.selects)
      for (const int arm : {0, 1}) arms[arm]->results.push_back(select->operand(1 + arm));

    const NodeSet selects(diamond.selects.begin(), diamond.selects.end());
    std::vector<Node*> waiting;
    bool isBuilt = false;
    for (Node* node : std::exchange(region_.nodes, {})) {
      if (const auto arm = diamond.arms.find(node); arm != diamond.arms.end()) {
        arms[arm->second]->nodes.push_back(node);
      } else if (node == diamond.selects.back()) {
        Node* branch = Builder(graph_, &region_, node->origin).branch(diamond.condition, arms[0], arms[1]);
        for (size_t i = 0; i < diamond.selects.size(); ++i)
          (branch->results[i] = diamond.selects[i]->result())->producer = branch;
        region_.nodes.insert(region_.nodes.end(), waiting.begin(), waiting.end());
        isBuilt = true;
      } else if (!selects.contains(node)) {
        (!isBuilt && diamond.dependents.contains(node) ? waiting : region_.nodes).push_back(node);
      }
    }
    places_.clear();
    for (const Node* node : region_.nodes) places_.emplace(node, places_.size());
    uses_ = Uses(region_, Uses::Depth::Outermost);
  }

  Graph& graph_;
  Region& region_;
  Uses uses_;
  std::unordered_map<const Node*, size_t> places_;
  std::unordered_map<const Value*, std::vector<Node*>> selectsBy_;
};

void formIn(Graph& graph, Region& region, bool inLoop, double leastWork) {
  if (inLoop) BranchFormer(graph, region).run(leastWork);
  for (const Node* node : region.nodes)
    for (Region* inner : node->regions) formIn(graph, *inner, inLoop || node->op == Op::Loop, leastWork);
}

}  // namespace

void formBranches(Function& function, const Target& target) {
  forEachNode(*function.body, [&](const Node& node) {
    if (node.op == Op::Loop) applyRule(function.graph, *node.regions[0], sinkAddition);
  });
  removeDeadCode(function);
  formIn(function.graph, *function.body, false, target.thresholds.leastBranchWork);
  removeDeadCode(function);
}

}  // namespace kiln::passes
