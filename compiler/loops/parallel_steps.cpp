#include "compiler/loops/parallel_steps.h"

#include "compiler/ir/rewrite.h"
#include "compiler/loops/costs.h"
#include "compiler/loops/loop_parts.h"
#include "compiler/passes/accumulators.h"

namespace kiln::loops {
namespace {

using namespace ir;

/// A step that adds up more than this has work enough for all threads by itself.
constexpr int64_t kLargestSumBytes = 512 << 10;

Size carriedBytes(const Loop& loop) { return bytesOf(each(loop.carries, &Carry::current)); }

bool paysInParallel(const Node& node, bool isRepeated) {
  const Loop loop = Loop::of(node);
  if (loop.mayBreak() || passes::Accumulators::of(loop).currents.size() < loop.carries.size()) return false;
  const Size work = workOf(node);
  const bool mayBeLong = !work.isConstant() && !isRepeated;
  return typical(carriedBytes(loop)) <= kLargestSumBytes && (mayBeLong || typical(work) >= 2 * kThreadWork);
}

/// The outermost loops that pay, outside parallel tiles.
void choose(const Region& region, bool isRepeated, NodeSet& chosen) {
  for (const Node* node : region.nodes) {
    if (node->op == Op::Loop && paysInParallel(*node, isRepeated)) {
      chosen.insert(node);
    } else if (node->op != Op::Tile || !node->get<TileForm>().parallel) {
      for (const Region* inner : node->regions) choose(*inner, isRepeated || node->op == Op::Loop, chosen);
    }
  }
}

Size stepsPerTile(const Loop& loop, const TileBounds& bounds) {
  Size work = 1;
  for (const Node* node : loop.body->nodes) work += workOf(*node);
  const Size parts = partCount(bounds.atMost(carriedBytes(loop)), 1);
  const Size worthAThread = ceilDiv(kThreadWork, maximum(bounds.atMost(work), 1));
  return maximum(maximum(ceilDiv(bounds.atMost(loop.capacity), parts), worthAThread), 1);
}

Values parallelize(Builder& builder, const Loop& loop, const TileBounds& bounds) {
  TileBuilder tiles(builder, loop.capacity, stepsPerTile(loop, bounds), builder.sizeValue(0), loop.count);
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

void parallelizeSteps(Function& function) {
  NodeSet chosen;
  choose(*function.body, false, chosen);
  const TileBounds bounds(function);
  rewriteNodes(function.graph, *function.body, [&](Builder& builder, const Node& node) {
    return chosen.contains(&node) ? std::optional(parallelize(builder, Loop::of(node), bounds))
                                  : std::nullopt;
  });
}

}  // namespace kiln::loops
