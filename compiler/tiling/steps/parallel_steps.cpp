#include "compiler/tiling/steps/parallel_steps.h"

#include <algorithm>

#include "compiler/analysis/accumulators.h"
#include "compiler/analysis/costs.h"
#include "compiler/analysis/tile_sizes.h"
#include "compiler/ir/loop_slicing.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/walk.h"

namespace kiln::tiling {
namespace {

using namespace analysis;
using namespace ir;

Size carriedBytes(const Loop& loop) { return bytesOf(each(loop.carries, &Carry::current)); }

/// Additions to parts of an existing tensor are best left in place, and each part would need its own table.
bool onlyAccumulates(const Loop& loop) {
  if (Accumulators::of(loop).currents.size() == loop.carries.size()) return true;
  const RunningSums sums = RunningSums::of(loop);
  return sums.currents.size() == loop.carries.size() && !sums.isSparse && startsAfresh(loop);
}

bool paysInParallel(const Node& node, bool isRepeated, const Thresholds& thresholds) {
  const Loop loop = Loop::of(node);
  if (loop.mayBreak() || isUnbounded(loop.capacity) || !onlyAccumulates(loop)) return false;
  const Size work = workOf(node);
  const bool mayBeLong = !work.isConstant() && !isRepeated;
  // Sums of unknown size may well be small, and a call with large ones makes a single part.
  const Size bytes = carriedBytes(loop);
  const bool isGuess = !bytes.isConstant() && !loop.capacity.isConstant();
  return typical(bytes) <= (isGuess ? thresholds.partialBytes : thresholds.largestSumBytes) &&
         (mayBeLong || typical(work) >= 2 * thresholds.threadWork);
}

/// The outermost loops that pay, outside parallel tiles.
void choose(const Region& region, bool isRepeated, const Thresholds& thresholds, NodeSet& chosen) {
  for (const Node* node : region.nodes) {
    if (node->op == Op::Loop && paysInParallel(*node, isRepeated, thresholds)) {
      chosen.insert(node);
    } else if (!isParallelTile(*node)) {
      for (const Region* inner : node->regions)
        choose(*inner, isRepeated || node->op == Op::Loop, thresholds, chosen);
    }
  }
}

/// Such steps are batched afterwards, if a tile has enough of them.
bool multipliesVectorsByMatrix(const Loop& loop) {
  const Values captures = capturesOf(*loop.body);
  return std::ranges::any_of(loop.body->nodes, [&](const Node* node) {
    return node->op == Op::Matmul && longAxes(node->result()->shape()).size() == 1 &&
           std::ranges::any_of(node->operands, [&](const Value* operand) {
             return longAxes(operand->shape()).size() == 2 && std::ranges::count(captures, operand) > 0;
           });
  });
}

Size stepsPerTile(const Loop& loop, const TileBounds& bounds, const Thresholds& thresholds) {
  Size work = 1;
  for (const Node* node : loop.body->nodes) work += workOf(*node);
  Size parts = partCount(bounds.atMost(carriedBytes(loop)), PartLimits::ofSums(thresholds));
  if (multipliesVectorsByMatrix(loop)) {
    const Size batches = floorDiv(bounds.atMost(loop.capacity), thresholds.fewestBatchedSteps);
    parts = minimum(parts, maximum(batches, 2));
  }
  const Size worthAThread = ceilDiv(thresholds.threadWork, maximum(bounds.atMost(work), 1));
  return maximum(maximum(ceilDiv(bounds.atMost(loop.capacity), parts), worthAThread), 1);
}

Values parallelize(Builder& builder, const Loop& loop, const TileBounds& bounds,
                   const Thresholds& thresholds) {
  const auto runSteps = [&](TileBuilder& tiles, const Loop& part) {
    const Loop steps = copySteps(tiles, part, each(part.carries, &Carry::initial));
    return each(steps.carries, &Carry::final) + each(steps.outputs, &Output::whole);
  };
  return Values{loop.count} + sumInParallel(builder, loop, stepsPerTile(loop, bounds, thresholds), runSteps);
}

}  // namespace

bool startsAfresh(const Loop& loop) {
  return std::ranges::all_of(loop.carries, [](const Carry& carry) {
    return carry.initial->rank() == 0 || uniformConstant(carry.initial);
  });
}

Values sumInParallel(Builder& builder, const Loop& loop, const Size& steps, const RunPart& run) {
  TileBuilder tiles(builder, loop.capacity, steps, builder.sizeValue(0), loop.count);
  tiles.tile().form.parallel = true;
  Loop part = cutSequences(tiles, loop);
  part.capacity = tiles.tile().length();
  part.count = tiles.body().sizeValue(part.capacity);
  for (Carry& carry : part.carries) carry.initial = tiles.body().zeros(carry.current->type);
  Values results = run(tiles, part);
  for (size_t i = 0; i < results.size(); ++i)
    tiles.addOutput(results[i], i < loop.carries.size() ? std::nullopt : std::optional(0));

  results = each(tiles.finish().outputs, &Output::whole);
  for (size_t i = 0; i < loop.carries.size(); ++i)
    results[i] = builder.add(Op::Add, {loop.carries[i].initial, builder.sum(results[i], {0})});
  return results;
}

void parallelizeSteps(Function& function, const Target& target) {
  NodeSet chosen;
  choose(*function.body, false, target.thresholds, chosen);
  const TileBounds bounds(function);
  rewriteNodes(function.graph, *function.body, [&](Builder& builder, const Node& node) {
    return chosen.contains(&node)
               ? std::optional(parallelize(builder, Loop::of(node), bounds, target.thresholds))
               : std::nullopt;
  });
}

}  // namespace kiln::tiling
