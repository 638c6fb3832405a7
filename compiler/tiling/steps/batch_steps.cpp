#include "compiler/tiling/steps/batch_steps.h"

#include <algorithm>

#include "compiler/analysis/costs.h"
#include "compiler/analysis/tile_sizes.h"
#include "compiler/batching/batcher.h"
#include "compiler/ir/loop_slicing.h"
#include "compiler/ir/rewrite.h"
#include "compiler/tiling/gpu/task_fit.h"
#include "compiler/tiling/steps/step_plan.h"

namespace kiln::tiling {
namespace {

using namespace analysis;
using namespace batching;
using namespace ir;

Size bytesPerStep(const Loop& loop, const StepPlan& plan) {
  Size bytes = bytesOf(plan.stacked);
  for (const int i : plan.delays) bytes += loop.carries[i].current->type.bytes();
  for (const Node* node : loop.body->nodes) {
    // Elementwise results between the others are fused away.
    const bool isBatched = plan.before.contains(node) || plan.after.contains(node);
    if (isBatched && (kindOf(node->op) == OpKind::Structured || plan.passed.contains(node->result())))
      bytes += node->result()->type.bytes();
  }
  return bytes;
}

/// The matrices that the batched products go through for each chunk.
Size weightBytesOf(const Loop& loop, const StepPlan& plan) {
  Size bytes;
  for (const Node* node : loop.body->nodes) {
    if (node->op != Op::Matmul) continue;
    if (plan.summed.contains(node)) bytes += node->result()->type.bytes();
    if (!plan.before.contains(node) && !plan.after.contains(node)) continue;
    for (const Value* operand : node->operands)
      if (!plan.varying.contains(operand)) bytes += operand->type.bytes();
  }
  return bytes;
}

/// What remains to be done step by step. It reads the passed values from `batch`, and gives the stacked ones
/// last.
Loop remainderOf(Graph& graph, const Loop& loop, const StepPlan& plan, Batcher& batch) {
  Loop rest = loop;
  rest.body = graph.newRegion();
  for (Carry& carry : rest.carries)
    if (plan.accumulators.currents.contains(carry.current)) carry.next = carry.current;
  for (Node* node : loop.body->nodes) {
    const auto increment = plan.accumulators.increments.find(node);
    if (increment != plan.accumulators.increments.end()) {
      const auto& [carry, term] = increment->second;
      Value*& sum = rest.carries[carry].next;
      if (!plan.moved.contains(term))
        sum = Builder(graph, rest.body, node->origin).add(node->op, {sum, term});
    } else if (anyIn(node->results, plan.passed)) {
      rest.sequences.push_back({batch.batched(node->result()), node->result()});
    } else if (!anyIn(node->results, plan.moved)) {
      rest.body->nodes.push_back(node);
    }
  }
  for (const int i : plan.delays) {
    Carry& carry = rest.carries[i];
    rest.sequences.push_back({batch.batched(carry.current), carry.current});
    carry.next = carry.current = graph.newValue(carry.current->type);
  }
  std::erase_if(rest.outputs, [&](const Output& output) { return plan.moved.contains(output.part); });
  const Predicates predicates(*loop.body);
  for (Value* value : plan.stacked) {
    Value*& part = rest.outputs.emplace_back(Output{value}).part;
    if (!value->producer) continue;
    Builder builder(graph, rest.body, value->producer->origin);
    for (const Predicate& predicate : std::vector(predicates.of(value).rbegin(), predicates.of(value).rend()))
      if (!plan.moved.contains(predicate.condition)) part = onlyWhere(builder, predicate, part);
  }
  return rest;
}

/// Each step's row becomes that of the step before it, and the first step's `first`.
Value* delayed(Builder& builder, Value* rows, Value* first, bool reverse) {
  Value* row = builder.reshape(first, withLeading(1, first->shape()));
  Value* rest = builder.slice(rows, 0, reverse ? 1 : 0, rows->shape()[0] - 1);
  return builder.add(Op::Concat, reverse ? Values{rest, row} : Values{row, rest}, Along{0});
}

/// Batches the chosen nodes of a body. Those that matter at the same steps stay together for as long as no
/// other reads them, so that their rows are gathered once.
void addNodes(Batcher& batch, const Region& body, const NodeSet& chosen, const StepPlan& plan) {
  struct Group {
    Conjunction predicates;
    std::vector<const Node*> nodes;
    ValueSet results;
  };
  std::vector<Group> open;
  for (const Node* node : body.nodes) {
    if (!chosen.contains(node)) continue;
    const auto found = plan.predicates.find(node);
    const Conjunction predicates = found == plan.predicates.end() ? Conjunction{} : found->second;
    const Values needs = node->operands + each(predicates, &Predicate::condition);
    std::erase_if(open, [&](const Group& group) {
      const bool isAwaited = group.predicates != predicates && anyIn(needs, group.results);
      if (isAwaited) batch.addWhere(group.nodes, group.predicates);
      return isAwaited;
    });
    if (predicates.empty()) {
      batch.add(*node);
      continue;
    }
    auto group = std::ranges::find(open, predicates, &Group::predicates);
    if (group == open.end()) group = open.insert(group, {predicates});
    group->nodes.push_back(node);
    group->results.insert(node->results.begin(), node->results.end());
  }
  for (const Group& group : open) batch.addWhere(group.nodes, group.predicates);
}

/// Does the work after a chunk's steps, and adds the terms that were moved there to the `carries`.
Values finishChunk(Batcher& batch, const Loop& loop, const StepPlan& plan, Values carries) {
  addNodes(batch, *loop.body, plan.after, plan);
  for (const Node* node : loop.body->nodes) {
    if (plan.summed.contains(node)) batch.addSum(*node);
    if (!plan.accumulators.increments.contains(node)) continue;
    const auto& [carry, term] = plan.accumulators.increments.at(node);
    if (!plan.moved.contains(term)) continue;
    batch.builder().origin = term->producer->origin;
    carries[carry] = batch.builder().add(node->op, {carries[carry], batch.summed(term)});
    carries[carry]->producer->origin = node->origin;
  }
  return carries;
}

/// The same for just the steps before a break.
Values finishBrokenChunk(Batcher& batch, const Loop& loop, const StepPlan& plan, Value* stepsRun,
                         const Values& carries, const Size& length) {
  Values moved = each(loop.outputs, &Output::part);
  std::erase_if(moved, [&](const Value* part) { return !plan.moved.contains(part); });
  Values carried = carries;
  for (const Value* part : moved)
    carried.push_back(batch.builder().undefined({part->dtype(), withLeading(length, part->shape())}));
  carried = batch.onFirstRows(stepsRun, carried, [&](Batcher& run, const Values& current) {
    Values next = finishChunk(run, loop, plan, current);
    for (size_t i = 0; i < moved.size(); ++i)
      next[carries.size() + i] = run.writeRows(next[carries.size() + i], run.batched(moved[i]));
    return next;
  });
  for (size_t i = 0; i < moved.size(); ++i) batch.map(moved[i], carried[carries.size() + i]);
  carried.resize(carries.size());
  return carried;
}

/// Builds one chunk of steps in the body of `chunks`.
void buildChunk(TileBuilder& chunks, const Loop& whole, const StepPlan& plan) {
  Builder& body = chunks.body();
  const Size length = chunks.tile().length();
  const Loop loop = cutSequences(chunks, whole);

  Batcher batch(chunks, *loop.body, plan.varying);
  batch.mapSteps(loop, chunks.tile().start());
  const Values carries = addCarries(chunks, each(loop.carries, &Carry::initial));
  for (const int i : plan.delays) {
    const Carry& carry = loop.carries[i];
    batch.map(carry.current, delayed(body, batch.batched(carry.next), carries[i], loop.reverse));
  }
  addNodes(batch, *loop.body, plan.invariant, plan);
  addNodes(batch, *loop.body, plan.before, plan);

  const Loop rest = remainderOf(body.graph(), loop, plan, batch);
  const Loop steps = copySteps(chunks, rest, carries);
  Values stacked = each(rest.outputs, &Output::part);
  std::ranges::copy(plan.stacked, stacked.end() - plan.stacked.size());
  for (size_t i = 0; i < stacked.size(); ++i)
    if (plan.varying.contains(stacked[i])) batch.map(stacked[i], steps.outputs[i].whole);

  Values next = each(steps.carries, &Carry::final);
  for (const int i : plan.delays) {
    Value* last = loop.reverse ? body.sizeValue(0) : body.add(Op::Sub, {steps.stepsRun, body.sizeValue(1)});
    next[i] = body.add(Op::Gather, {batch.batched(loop.carries[i].next), last});
  }
  setNext(chunks.tile().carries, loop.mayBreak()
                                     ? finishBrokenChunk(batch, loop, plan, steps.stepsRun, next, length)
                                     : finishChunk(batch, loop, plan, next));
  for (const Output& output : loop.outputs) chunks.addOutput(batch.batched(output.part), 0);
}

std::optional<Values> batchLoop(Builder& builder, const Loop& loop, const TileBounds& bounds,
                                const Thresholds& thresholds) {
  if ((loop.mayBreak() && loop.reverse) || provablyAtMost(loop.capacity, thresholds.fewestBatchedSteps - 1))
    return std::nullopt;
  const StepPlan plan = planSteps(loop, thresholds);
  if (plan.isEmpty()) return std::nullopt;

  // Work that is done ahead of a break is wasted.
  const bool speculates = loop.mayBreak() && !plan.before.empty();
  const int64_t most = speculates ? thresholds.mostSpeculatedSteps : thresholds.chunk.steps;
  const Size steps = stepsPerChunk(bounds.atMost(bytesPerStep(loop, plan)),
                                   bounds.atMost(weightBytesOf(loop, plan)), most, thresholds);
  TileBuilder chunks(builder, loop.capacity, steps, builder.sizeValue(0), loop.count);
  chunks.tile().form.reverse = loop.reverse;
  chunks.tile().form.zeroesRest = loop.zeroesRest;
  buildChunk(chunks, loop, plan);
  const Tile done = chunks.finish();
  return Values{loop.mayBreak() ? done.finalEnd : loop.count} + each(done.carries, &Carry::final) +
         each(done.outputs, &Output::whole);
}

}  // namespace

Size stepsPerChunk(const Size& stepBytes, const Size& weightBytes, int64_t most,
                   const Thresholds& thresholds) {
  const Size bytes = withinQuota(maximum(thresholds.chunk.bytes, weightBytes));
  return maximum(minimum(floorDiv(bytes, maximum(stepBytes, 1)), most), 1);
}

void batchSteps(Function& function, const Target& target) {
  const TileBounds bounds(function);
  const NodeSet inThreads = loopsInThreads(*function.body);
  rewriteNodes(function.graph, *function.body, [&](Builder& builder, const Node& node) {
    return node.op == Op::Loop && !inThreads.contains(&node)
               ? batchLoop(builder, Loop::of(node), bounds, target.thresholds)
               : std::nullopt;
  });
}

}  // namespace kiln::tiling
