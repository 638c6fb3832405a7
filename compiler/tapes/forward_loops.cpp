#include "compiler/tapes/forward_loops.h"

#include <utility>

#include "compiler/ir/control_flow.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/walk.h"

namespace kiln::tapes {
namespace {

using namespace ir;

Value* lastToFirst(Builder& builder, Value* rows, const Size& count) {
  Window window = Window::along(rows->shape(), 0, count - 1, count);
  window.steps[0] = -1;
  return builder.slice(rows, std::move(window));
}

std::optional<Values> mirror(Builder& builder, Node& node) {
  if (node.op != Op::Loop) return std::nullopt;
  Loop loop = Loop::of(node);
  if (!loop.reverse || !loop.runsToCapacity()) return std::nullopt;
  loop.reverse = false;
  for (Sequence& sequence : loop.sequences)
    sequence.whole = lastToFirst(builder, sequence.whole, loop.capacity);

  Builder first = builder.nested();
  Value* index = std::exchange(loop.index, builder.graph().newValue(loop.index->type));
  Value* mirrored = first.add(Op::Sub, {first.sizeValue(loop.capacity - 1), loop.index});
  loop.storeIn(node, builder.graph());
  replaceUses(*loop.body, [&](Value* value) { return value == index ? mirrored : value; });
  loop.body->nodes.insert(loop.body->nodes.begin(), first.region()->nodes.begin(),
                          first.region()->nodes.end());
  builder.region()->nodes.push_back(&node);

  Values results = Values{loop.stepsRun} + each(loop.carries, &Carry::final);
  for (const Output& output : loop.outputs)
    results.push_back(lastToFirst(builder, output.whole, loop.capacity));
  return results;
}

}  // namespace

void runLoopsForward(Function& function) {
  bool takesGradient = false;
  forEachNode(*function.body, [&](const Node& node) { takesGradient |= node.op == Op::Vjp; });
  if (takesGradient) rewriteNodes(function.graph, *function.body, mirror);
}

}  // namespace kiln::tapes
