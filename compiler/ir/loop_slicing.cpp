#include "compiler/ir/loop_slicing.h"

#include "compiler/ir/clone.h"

namespace kiln::ir {

ValueSet ancestorsOf(const Loop& loop, const Values& roots) {
  NodeSet unvisited(loop.body->nodes.begin(), loop.body->nodes.end());
  std::unordered_map<const Value*, Value*> nextOf;
  for (const Carry& carry : loop.carries) nextOf[carry.current] = carry.next;

  ValueSet ancestors;
  for (Values pending = roots; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    if (!ancestors.insert(value).second) continue;
    if (nextOf.contains(value)) pending.push_back(nextOf[value]);
    if (unvisited.erase(value->producer) > 0) pending = std::move(pending) + inputsOf(*value->producer);
  }
  return ancestors;
}

Loop cutSequences(TileBuilder& tiles, Loop loop) {
  for (Sequence& sequence : loop.sequences)
    sequence.whole = tiles.body().slice(sequence.whole, 0, tiles.tile().start(), tiles.tile().length());
  return loop;
}

Loop copySteps(TileBuilder& tiles, const Loop& loop, const Values& initial) {
  Builder& builder = tiles.body();
  const Size start = tiles.tile().start();
  LoopBuilder copy(builder, tiles.tile().length());
  copy.loop().reverse = loop.reverse;
  Cloner cloner;
  cloner.map(loop.index, copy.body().add(Op::Add, {builder.sizeValue(start), copy.loop().index}));
  cloner.map(each(loop.carries, &Carry::current), addCarries(copy, initial));
  for (const auto& [whole, element] : loop.sequences) cloner.map(element, copy.addSequence(whole));
  for (Value* parameter : each(loop.carries, &Carry::current) + each(loop.sequences, &Sequence::element))
    cloner[parameter]->name = parameter->name;
  for (const Node* node : loop.body->nodes) cloner.clone(copy.body(), *node);
  setNext(copy.loop().carries, cloner[each(loop.carries, &Carry::next)]);
  for (const Output& output : loop.outputs) copy.addOutput(cloner[output.part]);
  if (!loop.mayBreak()) return copy.finish();

  // The number of steps does not show a break in the last of them.
  copy.addCarry(builder.scalar(DType::Bool, 1));
  copy.loop().carries.back().next = copy.loop().proceed = cloner[loop.proceed];
  copy.loop().zeroesRest = false;
  Loop steps = copy.finish();
  Value* reached = builder.add(Op::Add, {builder.sizeValue(start), steps.stepsRun});
  tiles.tile().nextEnd = builder.select(steps.carries.back().final, tiles.tile().end, reached);
  steps.carries.pop_back();
  return steps;
}

}  // namespace kiln::ir
