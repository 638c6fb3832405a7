#include "compiler/passes/components/choice.h"

#include <algorithm>
#include <cmath>

#include "compiler/analysis/costs.h"
#include "compiler/analysis/uses.h"
#include "compiler/ir/control_flow.h"

namespace kiln::passes {

using namespace analysis;
using namespace ir;

namespace {

// In operations on whole vectors.
constexpr double kStridedElement = 2.5;
constexpr double kRowOverhead = 1;
constexpr double kSumAcrossLanes = 10;

/// A few components are picked out of whole vectors, and more are moved one element at a time.
double costPerElement(int64_t components) { return components <= 4 ? kStridedElement / 3 : kStridedElement; }

/// Nodes of one region that hand values with short axes to one another.
struct Group {
  std::vector<const Node*> nodes;
  Values carries;
  ValueSet made;
  ValueSet edges;  // What it reads or must give whole.
};

class Chooser {
 public:
  Chooser(const Function& function, const ShortAxes& axes, const Target& target)
      : uses_(*function.body), axes_(axes), target_(target), room_(target.thresholds.mostComponentNodes) {}

  void choose(const Region& region, const Node* owner) {
    const std::vector<Carry> carries = owner ? carriesOf(*owner) : std::vector<Carry>{};
    // Inner loops have first call on the room.
    for (const Node* node : region.nodes)
      for (const Region* inner : node->regions) choose(*inner, node);

    NodeSet candidates;
    for (const Node* node : region.nodes)
      if (axes_.splits(*node) && !isRepetition(node->result())) candidates.insert(node);
    for (const Node* node : region.nodes) {
      if (!candidates.contains(node)) continue;
      const Group group = grow(node, candidates, carries);
      const int64_t size = sizeOf(group);
      if (size > room_ || gainOf(group) <= 0) continue;
      room_ -= size;
      choice.nodes.insert(group.nodes.begin(), group.nodes.end());
      choice.carries.insert(group.carries.begin(), group.carries.end());
    }
  }

  SplitChoice choice;

 private:
  /// Whether it only repeats something without short axes, so that its components cost nothing.
  bool isRepetition(const Value* value) const {
    const Node* node = value->producer;
    return node && (node->op == Op::Iota || (node->op == Op::Broadcast && !axes_.has(node->operand(0))));
  }

  /// Takes the group's nodes out of the candidates.
  Group grow(const Node* seed, NodeSet& candidates, const std::vector<Carry>& carries) const {
    Group group;
    ValueSet seen;
    Values pending;
    const auto take = [&](const Node* node) {
      if (candidates.erase(node) == 0) return;
      group.nodes.push_back(node);
      group.made.insert(node->result());
      pending = std::move(pending) + node->operands + node->results;
    };
    for (take(seed); !pending.empty();) {
      Value* value = pending.back();
      pending.pop_back();
      if (!axes_.has(value) || isRepetition(value) || !seen.insert(value).second) continue;
      take(value->producer);
      for (const Node* user : uses_.of(value)) take(user);
      for (const Carry& carry : carries)
        if (value == carry.current || value == carry.next)
          pending.insert(pending.end(), {carry.current, carry.next});
    }
    for (const Carry& carry : carries) {
      if (!seen.contains(carry.current)) continue;
      group.carries.push_back(carry.current);
      group.made.insert(carry.current);
    }

    const NodeSet members(group.nodes.begin(), group.nodes.end());
    for (const Value* value : seen) {
      const auto inside =
          std::ranges::count_if(uses_.of(value), [&](const Node* user) { return members.contains(user); }) +
          std::ranges::count(carries, value, &Carry::next);
      if (!group.made.contains(value) || inside < std::ssize(uses_.of(value))) group.edges.insert(value);
    }
    return group;
  }

  int64_t sizeOf(const Group& group) const {
    int64_t size = 0;
    for (const Node* node : group.nodes) {
      if (kindOf(node->op) == OpKind::Elementwise) size += axes_.count(node->result());
      if (node->op == Op::Reduce) size += axes_.count(node->operand(0));
    }
    return size;
  }

  /// It adds whole numbers, so that the order of a set changes nothing.
  double gainOf(const Group& group) const {
    double gain = 0;
    bool needsRows = false;  // Otherwise all axes merge into one, and vectors are full as it is.
    for (const Node* node : group.nodes) {
      gain += std::round(gainOf(*node));
      needsRows |= kindOf(node->op) != OpKind::Elementwise ||
                   std::ranges::any_of(node->operands, [&](const Value* operand) {
                     return isRepetition(operand) && !behindViews(operand)->shape().empty();
                   });
    }
    for (const Value* edge : group.edges)
      if (axes_.count(edge) > 1) gain -= std::round(costPerElement(axes_.count(edge)) * typicalCount(edge));
    return needsRows ? gain : 0;
  }

  double gainOf(const Node& node) const {
    const Value* domain = node.op == Op::Reduce ? node.operand(0) : node.result();
    const Shape sizes = axes_.shortShape(domain);
    const auto row = std::find_if(sizes.rbegin(), sizes.rend(), [](const Size& size) { return size != 1; });
    const double length = row == sizes.rend() ? 1 : row->constantTerm(), elements = typicalCount(domain);
    const double lanes = target_.vectorBytes / std::max<double>(bytesOf(domain->dtype()), 4);
    const double idle = length == 1 ? 0 : std::ceil(length / lanes) / length - 1 / lanes;
    switch (node.op) {
      case Op::Concat:
        return elements * std::min(kStridedElement, kSumAcrossLanes * node.operands.size() / length);
      case Op::Update: return elements / length * kSumAcrossLanes;
      // A narrow slice is read with a stride.
      case Op::Slice: return length == 1 && axes_.count(node.operand(0)) > 1 ? elements * kStridedElement : 0;
      case Op::Reduce: {
        const bool sumsRows =
            length > 1 && node.get<Reduction>().axes.back() >= domain->rank() - 1 - (row - sizes.rbegin());
        return elements * idle + (sumsRows ? elements / length * kSumAcrossLanes : 0);
      }
      default: return isView(node) ? 0 : elements * idle * (infoOf(node.op).cost + kRowOverhead);
    }
  }

  const Uses uses_;
  const ShortAxes& axes_;
  const Target& target_;
  int64_t room_;
};

}  // namespace

SplitChoice chooseSplits(const Function& function, const ShortAxes& axes, const Target& target) {
  Chooser chooser(function, axes, target);
  chooser.choose(*function.body, nullptr);
  return std::move(chooser.choice);
}

}  // namespace kiln::passes
