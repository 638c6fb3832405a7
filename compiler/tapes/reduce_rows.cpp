#include "compiler/tapes/reduce_rows.h"

#include <algorithm>

#include "compiler/batching/row_copier.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/dead_code.h"

namespace kiln::tapes {
namespace {

using namespace batching;
using namespace ir;

/// The work that follows from some of a loop's outputs, cut along the steps.
struct RowWork {
  std::vector<std::pair<Node*, Split>> members;
  NodeSet needed;  // What the members need of the other nodes after the loop. These can run before it.
};

class RowReducer {
 public:
  RowReducer(Graph& graph, Region& region, Node& node) : graph_(graph), region_(region), node_(node) {}

  /// Gives whether all that reads these outputs could move.
  bool absorb(const std::vector<Output>& outputs) {
    std::optional<RowWork> work = follow(outputs);
    if (work) move(*work, outputs);
    return work.has_value();
  }

 private:
  auto afterLoop() const {
    return std::ranges::subrange(std::ranges::find(region_.nodes, &node_) + 1, region_.nodes.end());
  }

  std::optional<RowWork> follow(const std::vector<Output>& outputs) const {
    std::unordered_map<const Value*, Sharding> rows;
    for (const Output& output : outputs) rows[output.whole] = Sharding::rows(0);
    ValueSet late(node_.results.begin(), node_.results.end());
    RowWork work;
    for (Node* node : afterLoop()) {
      const Values inputs = inputsOf(*node);
      if (std::ranges::any_of(inputs, [&](const Value* input) { return rows.contains(input); })) {
        std::optional<Split> split =
            node->regions.empty() ? splitAlongSteps(*node, rows, late) : std::nullopt;
        if (!split) return std::nullopt;
        for (const Value* result : split->results[0].isRows() ? node->results : Values{})
          rows[result] = split->results[0];
        work.members.emplace_back(node, std::move(*split));
      }
      if (anyIn(inputs, late) || hasEffect(*node)) late.insert(node->results.begin(), node->results.end());
    }
    if (work.members.empty() ||
        std::ranges::any_of(region_.results, [&](const Value* result) { return rows.contains(result); }))
      return std::nullopt;

    ValueSet wanted;
    for (const auto& [member, split] : work.members)
      wanted.insert(member->operands.begin(), member->operands.end());
    for (auto node = region_.nodes.rbegin(); *node != &node_; ++node) {
      if (!anyIn((*node)->results, wanted) || anyIn((*node)->results, late)) continue;
      work.needed.insert(*node);
      for (const Value* input : inputsOf(**node)) wanted.insert(input);
    }
    return work;
  }

  /// It must keep the steps apart or add them up, and may need nothing else that waits for the loop.
  static std::optional<Split> splitAlongSteps(const Node& node,
                                              const std::unordered_map<const Value*, Sharding>& rows,
                                              const ValueSet& late) {
    for (Split& split : splitsOf(node)) {
      bool fits = split.results[0].isRows() ||
                  (split.results[0] == Sharding::partial() && node.result()->dtype() != DType::Bool);
      for (size_t i = 0; i < node.operands.size(); ++i) {
        const auto found = rows.find(node.operand(i));
        fits &= found != rows.end() ? found->second == split.inputs[i]
                                    : !late.contains(node.operand(i)) && !split.inputs[i].isPartial();
      }
      if (fits) return std::move(split);
    }
    return std::nullopt;
  }

  void move(const RowWork& work, const std::vector<Output>& outputs) {
    const std::vector<Node*> following(afterLoop().begin(), afterLoop().end());
    region_.nodes.resize(region_.nodes.size() - following.size() - 1);
    std::ranges::copy_if(following, std::back_inserter(region_.nodes),
                         [&](const Node* node) { return work.needed.contains(node); });

    Loop loop = Loop::of(node_);
    Builder outer(graph_, &region_, node_.origin), body(graph_, loop.body, node_.origin);
    RowCopier oneStep(0, 1);
    ValueSet made;
    for (const auto& [part, whole] : outputs) {
      oneStep.record(whole, body.reshape(part, withLeading(1, part->shape())), Sharding::rows(0));
      made.insert(whole);
    }
    Values sums;
    for (const auto& [member, split] : work.members) {
      outer.origin = body.origin = member->origin;
      for (size_t i = 0; i < member->operands.size(); ++i) {
        if (made.contains(member->operand(i)) || !split.inputs[i].isRows()) continue;
        member->operands[i] =
            outer.add(Op::Variable, {member->operand(i)});  // Another may cut it another way.
        oneStep.record(
            member->operand(i),
            rowOf(member->operand(i)->producer->operand(0), split.inputs[i].axis, loop, outer, body),
            split.inputs[i]);
      }
      oneStep.copy(body, *member, split);
      made.insert(member->results.begin(), member->results.end());
      if (split.results[0].isRows()) continue;
      // One step is added after another, which in f32 would lose the accuracy that a long sum promises.
      Value* term = oneStep[sums.emplace_back(member->result())];
      if (isSingle(term->dtype())) term = body.cast(term, DType::F64);
      Value* current = graph_.newValue(term->type);
      loop.carries.push_back({outer.zeros(term->type), current, body.add(Op::Add, {current, term})});
    }
    loop.storeIn(node_, graph_);
    region_.nodes.push_back(&node_);

    Cloner totals;
    auto carry = loop.carries.end() - sums.size();
    for (const Value* sum : sums) totals.map(sum, outer.cast(carry++->final, sum->dtype()));
    for (Value* sum : sums) totals[sum]->name = sum->name;
    std::ranges::copy_if(following, std::back_inserter(region_.nodes), [&](const Node* node) {
      return !work.needed.contains(node) && !anyIn(node->results, made);
    });
    replaceUses(region_, [&](Value* value) { return totals[value]; });
  }

  /// One step's part of a value from outside. What only repeats along the steps must not become a sequence,
  /// which would have a cotangent for each step.
  Value* rowOf(Value* whole, int axis, Loop& loop, Builder& outer, Builder& body) const {
    Shape shape = whole->shape();
    shape[axis] = 1;
    const Node* broadcast = whole->producerIf(Op::Broadcast);
    if (broadcast && std::ranges::count(broadcast->get<Broadcasting>().axes, axis) == 0)
      return body.broadcast(broadcast->operand(0), shape, broadcast->get<Broadcasting>().axes);
    Value* element = graph_.newValue({whole->dtype(), sizesAt(shape, otherAxes({axis}, shape.size()))});
    loop.sequences.push_back({outer.moveAxis(whole, axis, 0), element});
    return body.reshape(element, shape);
  }

  Graph& graph_;
  Region& region_;
  Node& node_;
};

void reduceIn(Graph& graph, Region& region) {
  for (Node* node : std::vector(region.nodes)) {
    for (Region* inner : node->regions) reduceIn(graph, *inner);
    if (node->op != Op::Loop) continue;
    const Loop loop = Loop::of(*node);
    if (!loop.runsToCapacity() || loop.outputs.empty()) continue;
    RowReducer reducer(graph, region, *node);
    if (reducer.absorb(loop.outputs) || loop.outputs.size() == 1) continue;
    for (const Output& output : loop.outputs) reducer.absorb({output});
  }
}

}  // namespace

void reduceRowsInLoops(Function& function) {
  reduceIn(function.graph, *function.body);
  passes::removeDeadCode(function);
}

}  // namespace kiln::tapes
