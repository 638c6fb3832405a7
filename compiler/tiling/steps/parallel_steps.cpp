#include "compiler/tiling/steps/parallel_steps.h"

#include "compiler/analysis/accumulators.h"
#include "compiler/analysis/costs.h"
#include "compiler/ir/loop_slicing.h"
#include "compiler/ir/rewrite.h"

namespace kiln::tiling {
namespace {

using namespace analysis;
using namespace ir;

Size carriedBytes(const Loop& loop) { return bytesOf(each(loop.carries, &Carry::current)); }

bool paysInParallel(const Node& node, bool isRepeated, const Thresholds& thresholds) {
  const Loop loop = Loop::of(node);
  if (loop.mayBreak() || Accumulators::of(loop).currents.size() < loop.carries.size()) return false;
  const Size work = workOf(node);
  const bool mayBeLong = !work.isConstant() && !isRepeated;
  return typical(carriedBytes(loop)) <= thresholds.largestSumBytes &&
         (mayBeLong || typical(work) >= 2 * thresholds.threadWork);
}

/// The outermost loops that pay, outside parallel tiles.
void choose(const Region& region, bool isRepeated, const Thresholds& thresholds, NodeSet& chosen) {
  for (const Node* node : region.nodes) {
    if (node->op == Op::Loop && paysInParallel(*node, isRepeated, thresholds)) {
      chosen.insert(node);
    } else if (node->op != Op::Tile || !node->get<TileForm>().parallel) {
      for (const Region* inner : node->regions)
        choose(*inner, isRepeated || node->op == Op::Loop, thresholds, chosen);
    }
  }
}

Size stepsPerTile(const Loop& loop, const TileBounds& bounds, const Thresholds& thresholds) {
  Size work = 1;
  for (const Node* node : loop.body->nodes) work += workOf(*node);
  const Size parts = partCount(bounds.atMost(carriedBytes(loop)), 1, thresholds);
  const Size worthAThread = ceilDiv(thresholds.threadWork, maximum(bounds.atMost(work), 1));
  return maximum(maximum(ceilDiv(bounds.atMost(loop.capacity), parts), worthAThread), 1);
}

Values parallelize(Builder& builder, const Loop& loop, const TileBounds& bounds,
                   const Thresholds& thresholds) {
  TileBuilder tiles(builder, loop.capacity, stepsPerTile(loop, bounds, thresholds), builder.sizeValue(0),
                    loop.count);
  tiles.tile().form.parallel = true;
  Builder& body = tiles.body();
  const Size start = tiles.tile().start();
  const Size length = tiles.tile().length();
  Values zeros;
  for (const Carry& carry : loop.carries) zeros.push_back(body.zeros(carry.current->type));
  const Loop steps = copySteps(body, cutSequences(body, loop, start, length), start, length, zeros);
  for (const Carry& carry : steps.carries) tiles.addOutput(carry.final, std::nullopt);
  for (const Output& output : steps.outputs) tiles.addOutput(output.whole, 0);

  Values results = each(tiles.finish().outputs, &Output::whole);
  for (size_t i = 0; i < loop.carries.size(); ++i)
    results[i] = builder.add(Op::Add, {loop.carries[i].initial, builder.sum(results[i], {0})});
  return Values{loop.count} + results;
}

}  // namespace

void parallelizeSteps(Function& function, const Thresholds& thresholds) {
  NodeSet chosen;
  choose(*function.body, false, thresholds, chosen);
  const TileBounds bounds(function);
  rewriteNodes(function.graph, *function.body, [&](Builder& builder, const Node& node) {
    return chosen.contains(&node) ? std::optional(parallelize(builder, Loop::of(node), bounds, thresholds))
                                  : std::nullopt;
  });
}

}  // namespace kiln::tiling
