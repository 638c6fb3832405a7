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

Loop cutSequences(Builder& builder, Loop loop, const Size& start, const Size& length) {
  for (Sequence& sequence : loop.sequences) sequence.whole = builder.slice(sequence.whole, 0, start, length);
  return loop;
}

Loop copySteps(Builder& builder, const Loop& loop, const Size& start, const Size& length,
               const Values& initial) {
  LoopBuilder copy(builder, length);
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
  return copy.finish();
}

}  // namespace kiln::ir
