#include "compiler/loops/row_copier.h"

#include "compiler/ir/walk.h"

namespace kiln::loops {
namespace {

using namespace ir;

/// The shape of the result or of the window, in an attribute that states it.
Shape* statedShape(Attribute& attribute) {
  if (auto* iota = std::get_if<IotaAxis>(&attribute)) return &iota->shape;
  if (auto* broadcasting = std::get_if<Broadcasting>(&attribute)) return &broadcasting->shape;
  if (auto* window = std::get_if<Window>(&attribute)) return &window->shape;
  if (auto* write = std::get_if<WindowWrite>(&attribute)) return &write->window.shape;
  return std::get_if<Shape>(&attribute);
}

Share shareOfRow(const Share& stack) { return stack.isRows() ? Share::rows(stack.axis - 1) : stack; }

}  // namespace

void RowCopier::copy(Builder builder, const Node& node, const Split& split, Value* sum) {
  builder.origin = node.origin;
  const Values results =
      node.op == Op::Loop ? copyLoop(builder, node, split) : copyPlain(builder, node, split, sum);
  for (size_t i = 0; i < results.size(); ++i) record(node.results[i], results[i], split.results[i]);
}

void RowCopier::record(const Value* original, Value* copy, const Share& share) {
  copies_.map(original, copy);
  copy->name = original->name;
  if (!share.isWhole()) shared_.insert(original);
}

Value* RowCopier::shareOf(Builder& builder, Value* original, const Share& share) const {
  if (share.isWhole() || shared_.contains(original)) return copies_[original];
  if (share.isPartial()) return builder.zeros(original->type);
  return builder.slice(copies_[original], share.axis, start_, length_);
}

Values RowCopier::copyPlain(Builder& builder, const Node& node, const Split& split, Value* sum) {
  Values operands;
  for (size_t i = 0; i < node.operands.size(); ++i)
    operands.push_back(shareOf(builder, node.operands[i], split.inputs[i]));
  if (sum) operands[0] = sum;
  if (const int i = split.localIndex; i >= 0)
    operands[i] = builder.iota(operands[i]->shape(), split.inputs[i].axis);

  const int axis = split.results[0].axis;
  Attribute attribute = node.attribute;
  if (Shape* shape = statedShape(attribute)) (*shape)[axis] = length_;
  Values results = builder.addNode(node.op, std::move(operands), std::move(attribute))->results;
  if (node.op == Op::Iota && node.get<IotaAxis>().axis == axis)
    results[0] =
        builder.add(Op::Add, {builder.broadcast(builder.sizeValue(start_), results[0]->shape()), results[0]});
  return results;
}

Values RowCopier::copyLoop(Builder& builder, const Node& node, const Split& split) {
  const Loop loop = Loop::of(node);
  LoopBuilder rows(builder, loop.capacity, copies_[loop.count]);
  rows.loop().reverse = loop.reverse;
  rows.loop().pin = loop.pin;
  copies_.map(loop.index, rows.loop().index);
  auto input = split.inputs.begin();
  for (const Carry& carry : loop.carries) {
    const Share& share = *++input;
    record(carry.current, rows.addCarry(shareOf(builder, carry.initial, share)), share);
  }
  for (const auto& [whole, element] : loop.sequences) {
    const Share& share = *++input;
    record(element, rows.addSequence(shareOf(builder, whole, share)), share);
  }

  for (const Node* inner : loop.body->nodes) {
    if (split.body->contains(inner)) {
      copy(rows.body(), *inner, split.body->at(inner));
    } else {
      copies_.clone(rows.body(), *inner);
      // It is computed from partial results.
      if (anyIn(inner->operands, shared_)) shared_.insert(inner->results.begin(), inner->results.end());
    }
  }

  auto result = split.results.begin();
  for (size_t i = 0; i < loop.carries.size(); ++i)
    rows.loop().carries[i].next = shareOf(rows.body(), loop.carries[i].next, *++result);
  for (const Output& output : loop.outputs)
    rows.addOutput(shareOf(rows.body(), output.part, shareOfRow(*++result)));
  const Loop done = rows.finish();
  return Values{done.stepsRun} + each(done.carries, &Carry::final) + each(done.outputs, &Output::whole);
}

}  // namespace kiln::loops
