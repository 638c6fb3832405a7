#include "compiler/passes/hoist.h"

#include <algorithm>
#include <utility>

#include "compiler/analysis/nesting.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"

namespace kiln::passes {

using namespace ir;

namespace {

/// An operation this cheap is better done again in a kernel than read from memory.
constexpr int kCheapCost = 2;

bool mentionsTile(Node& node, const TileForm& tile) {
  bool found = false;
  const auto visit = [&](Node& visited) {
    forEachSize(visited.attribute, [&](const Size& size) {
      found = found || mentions(size, tile.start) || mentions(size, tile.length);
    });
  };
  visit(node);
  for (const Region* region : node.regions) forEachNode(*region, visit);
  return found;
}

/// Whether a cotangent of zero stays zero through the operation, whatever its operands hold.
bool keepsZeroCotangents(const Node& node) {
  switch (kindOf(node.op)) {
    case OpKind::Source:
    case OpKind::Elementwise:
    case OpKind::View:
    case OpKind::Identity: return true;
    default:
      return node.op == Op::Reduce || node.op == Op::Concat || node.op == Op::Gather ||
             node.op == Op::Softmax || node.op == Op::LogSoftmax || node.op == Op::LogSumExp ||
             node.op == Op::Norm;
  }
}

class Hoister {
 public:
  explicit Hoister(bool beforeDerivatives) : beforeDerivatives_(beforeDerivatives) {}

  void run(Region& region, bool isLean = false) {
    for (Node* node : std::exchange(region.nodes, {})) {
      for (Region* inner : node->regions)
        run(*inner, isLean || (analysis::choosesVariant(*node) && inner == node->regions[0]));
      leavesMatrices_ = isLean && node->op == Op::Loop;
      if (node->op == Op::Loop || node->op == Op::Tile) hoistFrom(*node, region.nodes);
      noteIfVirtual(*node);
      region.nodes.push_back(node);
    }
  }

 private:
  /// A virtual tensor is cheaply made from far less memory than it would fill: a mask, say.
  bool isVirtual(const Node& node) const {
    if (kindOf(node.op) == OpKind::Source || node.op == Op::Broadcast) return node.op != Op::Constant;
    const bool isCheap = kindOf(node.op) == OpKind::View ||
                         (kindOf(node.op) == OpKind::Elementwise && infoOf(node.op).cost <= kCheapCost);
    return isCheap && node.result()->rank() > 0 &&
           std::all_of(node.operands.begin(), node.operands.end(),
                       [&](Value* v) { return virtual_.contains(v); });
  }

  void noteIfVirtual(const Node& node) {
    if (isVirtual(node)) virtual_.insert(node.result());
  }

  bool isWorthHoisting(const Node& node) const {
    // To merge the axes of a transposed tensor is to copy it.
    const bool copies =
        node.op == Op::Reshape && node.operand(0)->producerIf(Op::Transpose) && node.result()->rank() == 1;
    return kindOf(node.op) != OpKind::Source && (!isView(node) || copies) && !isVirtual(node);
  }

  /// The invariants in `region` that are worth moving, and what they need. What costs
  /// nothing where it is moves only if other work needs it outside.
  void moveOut(Region& region, const NodeSet& invariants, std::vector<Node*>& outside) const {
    NodeSet moving;
    // The cotangent of a view that is gathered from must be summed outside, or each step would pay for all of
    // it.
    forEachNode(region, [&](const Node& node) {
      if (node.op == Op::Gather && invariants.contains(node.operand(0)->producer))
        moving.insert(node.operand(0)->producer);
    });
    for (auto place = region.nodes.rbegin(); place != region.nodes.rend(); ++place) {
      const Node* node = *place;
      if (!invariants.contains(node) || (!moving.contains(node) && !isWorthHoisting(*node))) continue;
      moving.insert(node);
      for (const Value* input : inputsOf(*node)) moving.insert(input->producer);
    }
    for (Node* node : std::exchange(region.nodes, {}))
      (moving.contains(node) ? outside : region.nodes).push_back(node);
  }

  /// Moves a loop's invariants from its branches into its body. After differentiation, `convertIfs` does
  /// that.
  void liftFromBranches(Region& region, const Node& loop, ValueSet& varying) const {
    for (Node* node : std::exchange(region.nodes, {})) {
      for (Region* arm : node->op == Op::If ? node->regions : std::vector<Region*>{}) {
        liftFromBranches(*arm, loop, varying);
        moveOut(*arm, findInvariants(*arm, loop, varying), region.nodes);
      }
      region.nodes.push_back(node);
      if (anyIn(inputsOf(*node), varying) || !keepsZeroCotangents(*node))
        varying.insert(node->results.begin(), node->results.end());
    }
  }

  /// In the owner's body, or an arm inside it. The results of the other nodes join `varying`.
  NodeSet findInvariants(const Region& body, const Node& owner, ValueSet& varying) const {
    const bool hasRequirements =
        std::any_of(body.nodes.begin(), body.nodes.end(), [](Node* node) { return node->op == Op::Require; });
    const auto mayMove = [&](Node& node) {
      const auto isMatrix = [](const Value* value) { return longAxes(value->shape()).size() > 1; };
      if (leavesMatrices_ && !isView(node) && std::ranges::any_of(node.results, isMatrix)) return false;
      return !anyIn(inputsOf(node), varying) && !hasEffect(node) && !holdsUnboundedLoop(node) &&
             (!hasRequirements || !reliesOnRequirements(node)) &&
             (owner.op != Op::Tile || !mentionsTile(node, owner.get<TileForm>())) &&
             (!beforeDerivatives_ || keepsZeroCotangents(node));
    };
    NodeSet invariants;
    for (Node* node : body.nodes) {
      if (mayMove(*node)) {
        invariants.insert(node);
      } else {
        varying.insert(node->results.begin(), node->results.end());
      }
    }
    return invariants;
  }

  void hoistFrom(const Node& owner, std::vector<Node*>& outside) const {
    Region& body = *owner.regions[0];
    ValueSet varying(body.parameters.begin(), body.parameters.end());
    if (beforeDerivatives_) liftFromBranches(body, owner, varying);
    moveOut(body, findInvariants(body, owner, varying), outside);
  }

  bool beforeDerivatives_;
  bool leavesMatrices_ = false;  // The steps of a lean loop compute them so that they need not be stored.
  ValueSet virtual_;
};

}  // namespace

void hoistInvariants(Function& function) { Hoister(false).run(*function.body); }

void hoistBeforeDerivatives(Function& function) { Hoister(true).run(*function.body); }

}  // namespace kiln::passes
