#include "compiler/tiling/steps/distribute_loops.h"

#include <algorithm>
#include <ranges>

#include "compiler/analysis/costs.h"
#include "compiler/analysis/tile_sizes.h"
#include "compiler/ir/clone.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/dead_code.h"
#include "compiler/tiling/gpu/task_fit.h"
#include "compiler/tiling/steps/batch_steps.h"
#include "compiler/tiling/steps/step_plan.h"

namespace kiln::tiling {
namespace {

using namespace analysis;
using namespace ir;

/// What follows from these values, in this step or through carries in later ones.
ValueSet descendantsOf(const Loop& loop, ValueSet values) {
  for (size_t before = 0; values.size() > before;) {
    before = values.size();
    for (const Node* node : loop.body->nodes)
      if (anyIn(inputsOf(*node), values)) values.insert(node->results.begin(), node->results.end());
    for (const Carry& carry : loop.carries)
      if (values.contains(carry.next)) values.insert(carry.current);
  }
  return values;
}

/// All that must wait for a product between two recurrences, if the loop has one.
std::optional<ValueSet> laterStage(const Loop& loop, const Thresholds& thresholds) {
  const ValueSet sums = RunningSums::of(loop).currents;
  Values states;
  for (const Carry& carry : loop.carries)
    if (!sums.contains(carry.current)) states.push_back(carry.current);
  if (states.size() < 2) return std::nullopt;
  const Values parameters = states + each(loop.sequences, &Sequence::element) + Values{loop.index};
  const ValueSet varying = descendantsOf(loop, {parameters.begin(), parameters.end()});
  const ValueSet awaited = ancestorsOf(loop, states);
  for (const Node* node : loop.body->nodes) {
    if (!gainsFromMoreSteps(*node, varying, thresholds) || !awaited.contains(node->result())) continue;
    const ValueSet earlier = ancestorsOf(loop, node->operands);
    if (earlier.contains(node->result()) || !anyIn(states, earlier)) continue;
    ValueSet later{node->result()};
    std::ranges::copy_if(states, std::inserter(later, later.end()),
                         [&](const Value* state) { return !earlier.contains(state); });
    return descendantsOf(loop, std::move(later));
  }
  return std::nullopt;
}

/// Leaves in `loop` the later stage, and gives the earlier. What passes between them has a stack of no loop
/// yet.
Loop splitOff(Graph& graph, Loop& loop, const ValueSet& later) {
  Loop first = loop;
  std::erase_if(first.carries, [&](const Carry& carry) { return later.contains(carry.current); });
  std::erase_if(loop.carries, [&](const Carry& carry) { return !later.contains(carry.current); });
  std::erase_if(first.outputs, [&](const Output& output) { return later.contains(output.part); });
  std::erase_if(loop.outputs, [&](const Output& output) { return !later.contains(output.part); });
  const Values currents = each(first.carries, &Carry::current);
  const ValueSet carried = descendantsOf(first, {currents.begin(), currents.end()});

  // The later stage does again what needs no carry, and takes views for itself.
  const Values roots = each(loop.carries, &Carry::next) + each(loop.outputs, &Output::part);
  ValueSet wanted(roots.begin(), roots.end());
  const auto pass = [&](Value* value) {
    if (!wanted.contains(value)) return;
    Value* stack = graph.newValue({value->dtype(), withLeading(loop.capacity, value->shape())});
    first.outputs.push_back({value, stack});
    loop.sequences.push_back({stack, value});
  };
  const std::vector<Node*>& nodes = first.body->nodes;
  first.body = graph.newRegion();
  loop.body = graph.newRegion();
  for (Node* node : std::views::reverse(nodes)) {
    const bool isLater = anyIn(inputsOf(*node), later) || anyIn(node->results, later);
    if (!isLater) first.body->nodes.push_back(node);
    if (!isLater && !isView(*node) && anyIn(node->results, carried)) {
      std::ranges::for_each(node->results, pass);
    } else if (isLater || node->op == Op::Require || anyIn(node->results, wanted)) {
      loop.body->nodes.push_back(node);
      for (const Value* input : inputsOf(*node)) wanted.insert(input);
    }
  }
  std::ranges::for_each(currents, pass);
  std::ranges::reverse(first.body->nodes);
  std::ranges::reverse(loop.body->nodes);
  return first;
}

std::optional<Values> distribute(Builder& builder, const Node& node, const TileBounds& bounds,
                                 const Thresholds& thresholds) {
  const Loop whole = Loop::of(node);
  // Each stage would fail at a step of its own.
  if (whole.mayBreak() || mayFail(node) || provablyAtMost(whole.capacity, thresholds.fewestBatchedSteps - 1))
    return std::nullopt;
  Loop rest = whole;
  std::vector<Loop> stages;
  while (const std::optional<ValueSet> later = laterStage(rest, thresholds))
    stages.push_back(splitOff(builder.graph(), rest, *later));
  if (stages.empty()) return std::nullopt;
  stages.push_back(rest);

  const Values passed = each(rest.sequences, &Sequence::element);
  const Size bytes = bounds.atMost(bytesOf({passed.begin() + whole.sequences.size(), passed.end()}));
  TileBuilder chunks(builder, whole.capacity, stepsPerChunk(bytes, 0, thresholds.chunk.steps, thresholds),
                     builder.sizeValue(0), whole.count);
  chunks.tile().form.reverse = whole.reverse;
  chunks.tile().form.zeroesRest = whole.zeroesRest;
  Cloner chunk;
  chunk.map(each(whole.carries, &Carry::current), addCarries(chunks, each(whole.carries, &Carry::initial)));
  chunk.map(each(whole.sequences, &Sequence::whole),
            each(cutSequences(chunks, whole).sequences, &Sequence::whole));
  for (Loop& stage : stages) {
    for (Sequence& sequence : stage.sequences) sequence.whole = chunk[sequence.whole];
    const Loop steps = copySteps(chunks, stage, chunk[each(stage.carries, &Carry::current)]);
    chunk.map(each(stage.carries, &Carry::final), each(steps.carries, &Carry::final));
    chunk.map(each(stage.outputs, &Output::whole), each(steps.outputs, &Output::whole));
  }
  setNext(chunks.tile().carries, chunk[each(whole.carries, &Carry::final)]);
  for (const Output& output : whole.outputs) chunks.addOutput(chunk[output.whole], 0);
  const Tile done = chunks.finish();
  return Values{whole.count} + each(done.carries, &Carry::final) + each(done.outputs, &Output::whole);
}

}  // namespace

void distributeLoops(Function& function, const Target& target) {
  const TileBounds bounds(function);
  const NodeSet inThreads = loopsInThreads(*function.body);
  bool hasChanged = false;
  rewriteNodes(function.graph, *function.body, [&](Builder& builder, const Node& node) {
    auto results = node.op == Op::Loop && !inThreads.contains(&node)
                       ? distribute(builder, node, bounds, target.thresholds)
                       : std::nullopt;
    hasChanged |= results.has_value();
    return results;
  });
  if (hasChanged) passes::removeDeadCode(function);
}

}  // namespace kiln::tiling
