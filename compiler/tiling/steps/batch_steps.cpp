#include "compiler/tiling/steps/batch_steps.h"

#include "compiler/analysis/costs.h"
#include "compiler/batching/batcher.h"
#include "compiler/ir/rewrite.h"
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

/// What remains to be done step by step. It reads the passed values from `batch`, and gives the stacked ones
/// last.
Loop remainderOf(Graph& graph, const Loop& loop, const StepPlan& plan, StepBatch& batch) {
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
  for (Value* value : plan.stacked) rest.outputs.push_back({value});
  return rest;
}

/// Each step's row becomes that of the step before it, and the first step's `first`.
Value* delayed(Builder& builder, Value* rows, Value* first, bool reverse) {
  Value* row = builder.reshape(first, withLeading(1, first->shape()));
  Value* rest = builder.slice(rows, 0, reverse ? 1 : 0, rows->shape()[0] - 1);
  return builder.add(Op::Concat, reverse ? Values{rest, row} : Values{row, rest}, Along{0});
}

/// Builds one chunk of steps in the body of `chunks`.
void buildChunk(TileBuilder& chunks, const Loop& whole, const StepPlan& plan) {
  Builder& body = chunks.body();
  const Size start = chunks.tile().start();
  const Size length = chunks.tile().length();
  const Loop loop = cutSequences(body, whole, start, length);

  StepBatch batch(body, length);
  batch.map(loop.index,
            body.add(Op::Add, {body.broadcast(body.sizeValue(start), {length}), body.iota({length}, 0)}));
  for (const Sequence& sequence : loop.sequences) batch.map(sequence.element, sequence.whole);
  const Values carries = addCarries(chunks, each(loop.carries, &Carry::initial));
  for (const int i : plan.delays) {
    const Carry& carry = loop.carries[i];
    batch.map(carry.current, delayed(body, batch.batched(carry.next), carries[i], loop.reverse));
  }
  for (const Node* node : loop.body->nodes) {
    if (plan.invariant.contains(node)) batch.addInvariant(*node);
    if (plan.before.contains(node)) batch.add(*node);
  }

  const Loop rest = remainderOf(body.graph(), loop, plan, batch);
  const Loop steps = copySteps(body, rest, start, length, carries);
  for (size_t i = 0; i < rest.outputs.size(); ++i)
    if (plan.varying.contains(rest.outputs[i].part)) batch.map(rest.outputs[i].part, steps.outputs[i].whole);

  Values next = each(steps.carries, &Carry::final);
  for (const int i : plan.delays) {
    Value* lastRow = body.slice(batch.batched(loop.carries[i].next), 0, loop.reverse ? 0 : length - 1, 1);
    next[i] = body.reshape(lastRow, next[i]->shape());
  }
  for (const Node* node : loop.body->nodes) {
    if (plan.after.contains(node)) batch.add(*node);
    if (plan.summed.contains(node)) batch.addSum(*node);
    if (!plan.accumulators.increments.contains(node)) continue;
    const auto& [carry, term] = plan.accumulators.increments.at(node);
    if (plan.moved.contains(term)) next[carry] = body.add(node->op, {next[carry], batch.summed(term)});
  }
  setNext(chunks.tile().carries, next);
  for (const Output& output : loop.outputs) chunks.addOutput(batch.batched(output.part), 0);
}

std::optional<Values> batchLoop(Builder& builder, const Loop& loop, const TileBounds& bounds,
                                Thresholds::Chunk limits, const Thresholds& thresholds) {
  if (loop.mayBreak() || provablyAtMost(loop.capacity, thresholds.fewestBatchedSteps - 1))
    return std::nullopt;
  const StepPlan plan = planSteps(loop, thresholds);
  if (plan.isEmpty()) return std::nullopt;

  const Size fitting =
      floorDiv(withinQuota(limits.bytes), maximum(bounds.atMost(bytesPerStep(loop, plan)), 1));
  TileBuilder chunks(builder, loop.capacity, maximum(minimum(fitting, limits.steps), 1), builder.sizeValue(0),
                     loop.count);
  chunks.tile().form.reverse = loop.reverse;
  buildChunk(chunks, loop, plan);
  const Tile done = chunks.finish();
  return Values{loop.count} + each(done.carries, &Carry::final) + each(done.outputs, &Output::whole);
}

void batchLoops(Function& function, Thresholds::Chunk limits, const Thresholds& thresholds) {
  const TileBounds bounds(function);
  rewriteNodes(function.graph, *function.body, [&](Builder& builder, const Node& node) {
    return node.op == Op::Loop ? batchLoop(builder, Loop::of(node), bounds, limits, thresholds)
                               : std::nullopt;
  });
}

}  // namespace

void batchSteps(Function& function, const Thresholds& thresholds) {
  batchLoops(function, thresholds.cpuChunk, thresholds);
}

void batchManySteps(Function& function, const Thresholds& thresholds) {
  batchLoops(function, thresholds.gpuChunk, thresholds);
}

}  // namespace kiln::tiling
