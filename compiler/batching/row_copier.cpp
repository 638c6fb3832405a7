#include "compiler/batching/row_copier.h"

#include <algorithm>

#include "compiler/ir/walk.h"

namespace kiln::batching {
namespace {

using namespace ir;

Sharding shardingOfRow(Sharding stack) {
  if (stack.isRows()) --stack.axis;
  return stack;
}

}  // namespace

Values copyOnShards(Builder& builder, const Node& node, const Split& split, Values operands,
                    const Size& rows) {
  Attribute attribute = node.attribute;
  if (Shape* shape = statedShape(attribute)) *shape = split.results[0].ofRows(*shape, rows);
  return builder.addNode(node.op, std::move(operands), std::move(attribute))->results;
}

void RowCopier::copy(Builder builder, const Node& node, const Split& split, Value* sum) {
  builder.origin = node.origin;
  const Values results =
      node.op == Op::Loop ? copyLoop(builder, node, split) : copyPlain(builder, node, split, sum);
  for (size_t i = 0; i < results.size(); ++i) record(node.results[i], results[i], split.results[i]);
}

void RowCopier::record(const Value* original, Value* copy, const Sharding& sharding) {
  copies_.map(original, copy);
  shards_[original].emplace_back(sharding, copy);
  if (copy->name.empty()) copy->name = original->name;
  if (!sharding.isReplicated()) sharded_.insert(original);
}

Value* RowCopier::shardOf(Builder& builder, Value* original, const Sharding& sharding) const {
  if (const auto shards = shards_.find(original); shards != shards_.end()) {
    for (const auto& [held, shard] : shards->second)
      if (held == sharding) return shard;
  }
  // The same zeros may start a sum and be cut into rows.
  if (sharding.isPartial() && isUniformly(original, 0)) return builder.zeros(original->type);
  if (sharding.isReplicated() || sharded_.contains(original)) return copies_[original];
  if (sharding.isPartial()) return builder.zeros(original->type);
  Value* whole = copies_[original];
  if (sharding.outer == 1)
    return builder.slice(whole, sharding.axis, start_ * sharding.inner, length_ * sharding.inner);
  const Size extent = sharding.extentIn(whole->shape());
  Value* apart = builder.reshape(whole, sharding.unmerged(whole->shape(), extent));
  return builder.reshape(builder.slice(apart, sharding.axis + 1, start_, length_),
                         sharding.ofRows(whole->shape(), length_));
}

Values RowCopier::copyPlain(Builder& builder, const Node& node, const Split& split, Value* sum) {
  Values operands;
  for (size_t i = 0; i < node.operands.size(); ++i)
    operands.push_back(shardOf(builder, node.operands[i], split.inputs[i]));
  if (sum) operands[0] = sum;
  if (const int i = split.localIndex; i >= 0) {
    const Shape& shape = operands[i]->shape();
    operands[i] =
        split.inputs[i].isRows()
            ? builder.iota(shape, split.inputs[i].axis)
            : builder.add(Op::Sub, {operands[i], builder.broadcast(builder.sizeValue(start_), shape)});
  }

  const Sharding& result = split.results[0];
  Values results = copyOnShards(builder, node, split, std::move(operands), length_);
  if (node.op == Op::Iota && result == Sharding::rows(node.get<IotaAxis>().axis))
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
    const Sharding& sharding = *++input;
    Value* initial = shardOf(builder, carry.initial, sharding);
    if (std::ranges::count(split.seeds, input - split.inputs.begin()) > 0 &&
        !sharded_.contains(carry.initial)) {
      Value* isFirst = builder.add(Op::Equal, {builder.sizeValue(start_), builder.sizeValue(0)});
      initial = builder.add(Op::Select,
                            {builder.broadcast(isFirst, initial->shape()), copies_[carry.initial], initial});
    }
    record(carry.current, rows.addCarry(initial), sharding);
  }
  for (const auto& [whole, element] : loop.sequences) {
    const Sharding& sharding = *++input;
    record(element, rows.addSequence(shardOf(builder, whole, sharding)), sharding);
  }

  for (const Node* inner : loop.body->nodes) {
    if (split.body->contains(inner)) {
      copy(rows.body(), *inner, split.body->at(inner));
    } else {
      copies_.clone(rows.body(), *inner);
      // It is computed from partial results.
      if (anyIn(inner->operands, sharded_)) sharded_.insert(inner->results.begin(), inner->results.end());
    }
  }

  rows.loop().proceed = copies_[loop.proceed];
  rows.loop().zeroesRest = loop.zeroesRest;
  auto result = split.results.begin();
  for (size_t i = 0; i < loop.carries.size(); ++i)
    rows.loop().carries[i].next = shardOf(rows.body(), loop.carries[i].next, *++result);
  for (const Output& output : loop.outputs)
    rows.addOutput(shardOf(rows.body(), output.part, shardingOfRow(*++result)));
  const Loop done = rows.finish();
  return Values{done.stepsRun} + each(done.carries, &Carry::final) + each(done.outputs, &Output::whole);
}

}  // namespace kiln::batching
