#include "compiler/batching/batcher.h"

#include <algorithm>

#include "compiler/batching/batch_operation.h"
#include "compiler/ir/expr.h"
#include "compiler/support/diagnostic.h"
#include "compiler/support/setting.h"

namespace kiln::batching {

using namespace analysis;
using namespace ir;

namespace {

/// Copies rows as they lie, so that a transposed operand stays a view.
Value* gatherRows(Builder& builder, Value* all, Value* picks) {
  const Node* transpose = all->producerIf(Op::Transpose);
  if (!transpose || transpose->get<Axes>().front() != 0) return builder.add(Op::Gather, {all, picks});
  return builder.transpose(gatherRows(builder, transpose->operand(0), picks), transpose->get<Axes>());
}

}  // namespace

Batcher::Batcher(TileBuilder& tiles, const Region& original, const ValueSet& varying)
    : builder_(tiles.body()),
      rows_(tiles.tile().length()),
      common_(new Common{varying, tiles.tile().form.size, Uses(original)}) {}

Batcher::Batcher(Batcher& parent, const Builder& builder)
    : builder_(builder),
      rows_(parent.rows_),
      common_(parent.common_),
      parent_(&parent),
      mask_(parent.mask_) {}

bool Batcher::accepts(const Node& node) {
  if (node.op == Op::Tile || node.op == Op::CountSteps) return false;
  if (node.op == Op::Loop && node.get<LoopForm>().reverse && Loop::of(node).mayBreak()) return false;
  return std::ranges::all_of(node.regions, [](const Region* region) {
    return std::ranges::all_of(region->nodes, [](const Node* inner) { return accepts(*inner); });
  });
}

void Batcher::mapSteps(const Loop& loop, const Size& start) {
  Value* first = builder_.broadcast(builder_.sizeValue(start), {rows_});
  map(loop.index, builder_.add(Op::Add, {first, builder_.iota({rows_}, 0)}));
  for (const Sequence& sequence : loop.sequences) map(sequence.element, sequence.whole);
}

void Batcher::trackSums(const RunningSums& sums) {
  common_->previousSums.insert(sums.previous.begin(), sums.previous.end());
}

void Batcher::mapTotal(const Value* current, Value* total) {
  common_->shared.map(current, builder_.undefined(current->type));
  mapSum(current, total);
}

Value* Batcher::batched(Value* value) {
  if (!varies(value)) return builder_.broadcast(shared(value), withLeading(rows_, value->shape()));
  if (const auto found = batched_.find(value); found != batched_.end()) return found->second;
  if (!parent_) throw InternalError("a value that varies has no batched form");
  Value* all = parent_->batched(value);
  return batched_[value] = picks_ ? gatherRows(builder_, all, picks_) : builder_.slice(all, 0, 0, rows_);
}

void Batcher::add(const Node& node) {
  builder_.origin = node.origin;
  const bool isSum =
      std::ranges::any_of(node.results, [&](const Value* result) { return isRunningSum(result); });
  if (!isSum && !anyIn(inputsOf(node), common_->varying) &&
      (!mask_ || node.op == Op::Require || !hasEffect(node))) {
    common_->shared.clone(builder_, node);
  } else if (node.op == Op::Check) {
    addCheck(node);
  } else if (node.op == Op::Loop) {
    addLoop(node);
  } else if (!node.regions.empty()) {
    const bool diverges = node.op == Op::If && varies(node.operand(0));
    diverges ? addDivergentIf(node) : addUniformArms(node);
  } else {
    addOperation(node);
    if (isSum) addToRunningSum(node);
    if (isSummable(node, common_->varying, common_->summable)) addSum(node);
  }
}

void Batcher::addAll(const Region& region) {
  for (const Node* node : region.nodes) add(*node);
}

void Batcher::addOperation(const Node& node) {
  if (!varies(node.result())) return void(common_->shared.clone(builder_, node));
  std::vector<Batched> operands;
  for (Value* operand : node.operands)
    operands.push_back({varies(operand) ? batched(operand) : shared(operand), varies(operand)});
  const Values results = batchOperation(builder_, node, operands, rows_);
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i]->name.empty()) results[i]->name = node.result(i)->name;
    map(node.result(i), results[i]);
  }
}

void Batcher::addWhere(const std::vector<const Node*>& nodes, const Conjunction& predicates) {
  builder_.origin = nodes.front()->origin;
  Values results, wholes;
  for (const Node* node : nodes) results = std::move(results) + node->results;
  for (const Value* result : results)
    wholes.push_back(builder_.undefined({result->dtype(), withLeading(rows_, result->shape())}));
  wholes = onRowsWhere(predicates, wholes, [&](Batcher& subset, Values carried) {
    for (const Node* node : nodes) subset.add(*node);
    for (size_t i = 0; i < carried.size(); ++i)
      carried[i] = subset.writeRows(carried[i], subset.batched(results[i]));
    return carried;
  });
  for (size_t i = 0; i < results.size(); ++i) map(results[i], wholes[i]);
}

// ---- Sums over the rows ----

bool Batcher::isSummable(const Node& node, const ValueSet& varying, const NodeSet& summable) {
  const auto varies = [&](const Value* value) { return varying.contains(value); };
  const auto isSum = [&](const Value* value) { return summable.contains(value->producer); };
  if (isContraction(node)) return std::ranges::all_of(node.operands, varies);
  if (std::ranges::none_of(node.operands, isSum)) return false;
  switch (node.op) {
    case Op::Add:
    case Op::Sub:
    case Op::Neg:
    case Op::Transpose:
    case Op::Reshape: return true;
    case Op::Mul: return !std::ranges::all_of(node.operands, varies);
    case Op::Select:
      return uniformConditionOf(node) && (isUniformly(node.operand(1), 0) || isUniformly(node.operand(2), 0));
    default: return false;
  }
}

Value* Batcher::summed(Value* value) {
  if (const auto found = summed_.find(value); found != summed_.end()) return found->second;
  if (isUniformly(value, 0)) return builder_.zeros(value->type);
  Value* total = common_->summable.contains(value->producer)
                     ? expandSum(*value->producer)
                     : builder_.sum(zeroWhereMasked(batched(value)), {0});
  return summed_[value] = total;
}

Value* Batcher::expandSum(const Node& node) {
  const Setting<Origin> here(builder_.origin, node.origin);
  if (node.op == Op::Select) {
    const bool holds = isUniformly(node.operand(2), 0);
    const auto sumThere = [&](Batcher& subset, const Values&) {
      return Values{subset.summed(node.operand(holds ? 1 : 2))};
    };
    return onRowsWhere({{uniformConditionOf(node), holds}}, {builder_.zeros(node.result()->type)}, sumThere)
        .front();
  }
  Values operands;
  for (Value* operand : node.operands) {
    operands.push_back(isContraction(node)                      ? zeroWhereMasked(batched(operand))
                       : node.op == Op::Mul && !varies(operand) ? shared(operand)
                                                                : summed(operand));
  }
  return isContraction(node) ? contractRows(builder_, node, operands)
                             : builder_.add(node.op, std::move(operands), node.attribute);
}

void Batcher::addToRunningSum(const Node& node) {
  Value* previous = common_->previousSums.at(node.result());
  Values operands = node.operands;
  const bool placesVary = std::any_of(operands.begin() + std::min<size_t>(operands.size(), 2), operands.end(),
                                      [&](const Value* index) { return varies(index); });
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!placesVary || operands[i] == previous) {
      operands[i] = i < 2 ? summed(operands[i]) : shared(operands[i]);
    } else {
      // The rows become more indices, and a masked row's are out of range.
      Value* rows = batched(operands[i]);
      operands[i] = i == 2 && mask_ ? builder_.select(mask_, rows, builder_.filled(rows->type, -1)) : rows;
    }
  }
  mapSum(node.result(), builder_.add(node.op, std::move(operands), node.attribute));
}

Value* Batcher::zeroWhereMasked(Value* rows) {
  return mask_ ? builder_.select(mask_, rows, builder_.zeros(rows->type)) : rows;
}

// ---- Subsets of the rows ----

Value* Batcher::rowsWhere(const Conjunction& predicates) {
  Value* rows = mask_;
  for (const Predicate& predicate : predicates) {
    Value* holds = batched(predicate.condition);
    if (!predicate.holds) holds = builder_.logicalNot(holds);
    // A selection, since a later condition may be undefined where an earlier one fails.
    rows = rows ? builder_.select(rows, holds, builder_.zeros(holds->type)) : holds;
  }
  return rows;
}

Values Batcher::onRowsWhere(const Conjunction& predicates, const Values& carried, const Subset& body) {
  const Expr isTaken(builder_, rowsWhere(predicates));
  const Expr ones = cast(isTaken, DType::I64);
  const Expr ranks = ones.with(builder_.add(Op::Cumulative, {ones.value()}, Accumulation{Combiner::Sum, 0}));
  Value* places = where(isTaken, ranks - 1, -1).value();
  Value* rows = builder_.iota({rows_}, 0);
  Value* picks = builder_.add(Op::Scatter, {builder_.zeros(rows->type), rows, places}, Write::Set);
  return onRows(sum(ones, {0}).value(), picks, carried, body);
}

Values Batcher::onFirstRows(Value* count, const Values& carried, const Subset& body) {
  return onRows(count, nullptr, carried, body);
}

/// A tile of one piece turns a count that is data into a size.
Values Batcher::onRows(Value* count, Value* picks, const Values& carried, const Subset& body) {
  TileBuilder piece(builder_, rows_, common_->mostRows, builder_.sizeValue(0), count);
  Batcher subset(*this, piece.body());
  subset.rows_ = piece.tile().length();
  subset.mask_ = nullptr;
  if (picks) subset.picks_ = piece.body().slice(picks, 0, 0, subset.rows_);
  const Values next = body(subset, addCarries(piece, carried));
  setNext(piece.tile().carries, next);
  return each(piece.finish().carries, &Carry::final);
}

Value* Batcher::writeRows(Value* whole, Value* rows) {
  if (picks_) return builder_.add(Op::Scatter, {whole, rows, picks_}, Write::Set);
  return builder_.add(Op::Update, {whole, rows}, WindowWrite{Window::whole(rows->shape()), Write::Set});
}

}  // namespace kiln::batching
