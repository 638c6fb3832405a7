#include "compiler/passes/unroll_directions.h"

#include <algorithm>

#include "compiler/analysis/costs.h"
#include "compiler/analysis/nesting.h"
#include "compiler/ir/clone.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/simplify.h"

namespace kiln::passes {

using namespace analysis;
using namespace ir;

namespace {

bool makesUnitVector(const Node& node, const Value* index) {
  return node.op == Op::Equal && behindViews(node.operand(0)) == index &&
         node.operand(1)->producerIf(Op::Iota);
}

/// Products are better off in the loop, where the directions are batched.
bool isLargeProduct(const Node& node, const Thresholds& thresholds) {
  return isProduct(node) && std::ranges::any_of(node.operands, [&](const Value* operand) {
           return typicalCount(operand) > static_cast<double>(thresholds.mostProductTerms);
         });
}

/// The steps of a loop over a few directions; else 0.
int64_t directionsOf(const Loop& loop, const Thresholds& thresholds) {
  const std::vector<Node*>& nodes = loop.body->nodes;
  const auto staysInLoop = [&](const Node* node) {
    return !node->regions.empty() || isLargeProduct(*node, thresholds);
  };
  const bool suits =
      loop.runsToCapacity() && loop.pin == CheckpointPin{} &&
      hasAtMost({loop.capacity}, thresholds.mostUnrolledDirections) &&
      std::ranges::none_of(nodes, staysInLoop) &&
      std::ranges::any_of(nodes, [&](const Node* node) { return makesUnitVector(*node, loop.index); });
  return suits ? loop.capacity.asConstant().value_or(0) : 0;
}

Value* rowOf(Builder& builder, Value* rows, int64_t index) {
  return builder.reshape(builder.slice(rows, 0, index, 1), {rows->shape().begin() + 1, rows->shape().end()});
}

Values unroll(Builder& builder, const Loop& loop, int64_t count) {
  Values carries = each(loop.carries, &Carry::initial);
  std::vector<Values> rows(loop.outputs.size(), Values(count));
  for (int64_t step = 0; step < count; ++step) {
    const int64_t index = loop.reverse ? count - 1 - step : step;
    Cloner copies;
    copies.map(loop.index, builder.sizeValue(index));
    copies.map(each(loop.carries, &Carry::current), carries);
    for (const auto& [whole, element] : loop.sequences) copies.map(element, rowOf(builder, whole, index));
    for (const Node* node : loop.body->nodes) copies.clone(builder, *node);
    carries = copies[each(loop.carries, &Carry::next)];
    for (size_t i = 0; i < rows.size(); ++i) {
      Value* part = copies[loop.outputs[i].part];
      rows[i][index] = builder.reshape(part, withLeading(1, part->shape()));
    }
  }
  Values results = Values{loop.count} + carries;
  for (Values& parts : rows) results.push_back(builder.add(Op::Concat, std::move(parts), Along{0}));
  return results;
}

/// A lean variant computes large values in the steps, so that only one step's are held at a time.
void noteLeanLoops(const Region& region, NodeSet& loops) {
  forEachNode(region, [&](const Node& node) {
    if (choosesVariant(node)) forEachNode(*node.regions[0], [&](const Node& inner) { loops.insert(&inner); });
  });
}

}  // namespace

void unrollDirections(Function& function, const Target& target) {
  NodeSet lean;
  noteLeanLoops(*function.body, lean);
  int64_t added = 0;
  rewriteNodes(function.graph, *function.body,
               [&](Builder& builder, const Node& node) -> std::optional<Values> {
                 if (node.op != Op::Loop || lean.contains(&node)) return std::nullopt;
                 const Loop loop = Loop::of(node);
                 const int64_t count = directionsOf(loop, target.thresholds),
                               copies = count * std::ssize(loop.body->nodes);
                 if (count == 0 || added + copies > target.thresholds.mostUnrolledNodes) return std::nullopt;
                 added += copies;
                 return unroll(builder, loop, count);
               });
  if (added > 0) simplify(function);
}

}  // namespace kiln::passes
