#include "compiler/tapes/streams/row_absorber.h"

#include <limits>

#include "compiler/ir/expr.h"

namespace kiln::tapes {
namespace {

using namespace batching;
using namespace ir;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// The next largest or smallest value, and how many elements have it. Its derivative is shared equally among
/// those, as that of the reduction would be.
Values nextExtreme(Builder& builder, const Node& reduce, const Values& carries) {
  const auto& [combiner, axes] = reduce.get<Reduction>();
  const Expr best(builder, carries[0]), count = best.with(carries[1]);
  const Expr term = best.with(reduce.result()), x = best.with(reduce.operand(0));
  const Expr winners = sum(cast(equal(x, spread(term, x->shape(), axes)), x->dtype()), axes);
  const Expr wins = (combiner == Combiner::Max ? less(best, term) : less(term, best)) | notEqual(term, term);
  const Expr ties = equal(best, term) & less(apply(Op::Abs, {term}), kInfinity);
  const Expr shared = best + (term - best) * (winners / (count + winners));
  return {where(wins, term, where(ties, shared, best)).value(),
          where(wins, winners, where(ties, count + winners, count)).value()};
}

/// Indices in the order in which a loop reaches them.
struct SortedIndices {
  SortedIndices(Builder& builder, Value* indices, const Size& rows) {
    const Size count = elementCount(indices->shape());
    const Expr given(builder, builder.reshape(indices, {count}));
    const Expr end = given.with(builder.broadcast(builder.sizeValue(rows), {count}));
    const Expr flat = where(less(given, 0), end, given);  // No step has either row.
    Value* order = builder.add(Op::Argsort, {flat.value()});
    const Expr sorted = flat.with(builder.add(Op::Gather, {flat.value(), order})),
               place = positions(sorted, 0);
    const Expr previous = flat.with(builder.add(Op::Gather, {sorted.value(), (place - 1).value()}));
    const Expr isNew = cast(notEqual(sorted, previous) & less(0, place), DType::I64);
    Value* ranks = builder.add(Op::Cumulative, {isNew.value()}, Accumulation{Combiner::Sum, 0});
    distinct = builder.add(Op::Scatter, {builder.filled(flat->type, -1), sorted.value(), ranks}, Write::Set);
    places = builder.add(Op::Scatter, {builder.zeros(flat->type), ranks, order}, Write::Set);
    places = builder.reshape(places, indices->shape());
  }

  Value* distinct;  // Ascending, and then -1.
  Value* places;    // Of each index among those.
};

class RowAbsorber {
 public:
  RowAbsorber(const Builder& builder, Node& node, const StepRows::Scope& scope)
      : node_(node),
        scope_(scope),
        open_(builder, node),
        before_(open_.before),
        body_(builder.graph(), open_.loop.body, node.origin) {}

  Cloner run(const RowWork& work) && {
    for (const RowWork::Total& total : work.totals) addTotal(total);
    for (const RowWork::Pick& pick : work.picks)
      picksFewRows(pick) ? addMaskedPick(pick) : addSortedPick(pick);
    for (const auto& [value, stream] : work.kept) addKept(value, stream);
    for (const Node* successor : work.successors) addSuccessor(Loop::of(*successor));
    open_.loop.storeIn(node_, before_.graph());
    before_.region()->nodes.push_back(&node_);
    Cloner results;
    for (const auto& [original, finish] : finishers_) {
      before_.origin = original->producer->origin;
      Value* result = finish(before_);
      result->name = original->name;
      results.map(original, result);
    }
    return results;
  }

 private:
  /// Gives the next values of some carries from their current ones, at the `position`-th of some steps.
  using Advance = std::function<Values(StepRows& rows, const Values& carries, Value* position)>;

  /// Adds carries that change only at those steps, and gives the number of the first.
  size_t addCarries(const Values& initial, const Progression& steps, const Advance& advance) {
    Loop& loop = open_.loop;
    const size_t first = loop.carries.size();
    Values current;
    for (Value* value : initial) current.push_back(loop.carries[open_.addCarry(value)].current);
    Values next;
    if (steps.count == loop.capacity) {
      auto& [rows, position] = everyStep(steps);
      next = advance(rows, current, position);
    } else {
      const Expr offset = Expr(body_, loop.index) - Expr(body_, body_.sizeValue(steps.first));
      const Expr stride = offset.with(body_.sizeValue(steps.stride));
      const Expr position = steps.stride == 1 ? offset : apply(Op::FloorDiv, {offset, stride});
      Expr isDue = lessEqual(0, position) & less(position, offset.with(body_.sizeValue(steps.count)));
      if (steps.stride != 1) isDue = isDue & equal(position * stride, offset);
      StepRows rows(open_, body_.nested(), steps, position.value(), scope_);
      Region* idle = body_.nested().region();
      rows.body().region()->results = advance(rows, current, position.value());
      idle->results = current;
      next = body_.branch(isDue.value(), rows.body().region(), idle)->results;
    }
    for (size_t i = 0; i < next.size(); ++i) loop.carries[first + i].next = next[i];
    return first;
  }

  /// Work at every step, counted from the first or from the last, shares its rows.
  std::pair<StepRows, Value*>& everyStep(const Progression& steps) {
    auto& shared = everyStep_[steps.stride > 0 ? 0 : 1];
    if (!shared) {
      Value* index = open_.loop.index;
      Value* position = steps.stride > 0 ? index : body_.add(Op::Sub, {body_.sizeValue(steps.first), index});
      shared.emplace(StepRows(open_, body_, steps, position, scope_), position);
    }
    return *shared;
  }

  Value* finalOf(size_t carry) const { return open_.loop.carries[carry].final; }

  void addTotal(const RowWork::Total& total) {
    const Node& node = *total.node;
    const Combiner combiner = total.split.results[0].combiner;
    const bool isPlainSum = combiner == Combiner::Sum && node.op != Op::LogSumExp;
    const bool countsWinners = combiner != Combiner::Sum && isFloat(node.result()->dtype());
    // One step is added after another, which in f32 would lose the accuracy that a long sum promises.
    Type type = node.result()->type;
    if (combiner == Combiner::Sum && isSingle(type.dtype)) type.dtype = DType::F64;
    const Literal identity = identityOf(node.op == Op::LogSumExp ? Combiner::Max : combiner, type.dtype);
    before_.origin = body_.origin = node.origin;
    Values initial{before_.broadcast(before_.constant(identity), type.shape)};
    if (countsWinners) initial.push_back(before_.zeros(type));

    const size_t carry = addCarries(initial, total.steps, [&](StepRows& rows, const Values& carries, Value*) {
      Value* piece = rows.pieceOf(node, total.split, {}).front();
      if (countsWinners) return nextExtreme(rows.body(), *piece->producer, carries);
      const Expr current(rows.body(), carries[0]), term = cast(current.with(piece), type.dtype);
      if (node.op == Op::LogSumExp) return Values{logOfSum(current, term).value()};
      const Op op = isPlainSum ? Op::Add : combiner == Combiner::Max ? Op::Maximum : Op::Minimum;
      return Values{apply(op, {current, term}).value()};
    });
    finishers_.emplace_back(node.result(), [this, carry, dtype = node.result()->dtype()](Builder& after) {
      return after.cast(finalOf(carry), dtype);
    });
  }

  void addKept(Value* value, const Stream& stream) {
    before_.origin = body_.origin = value->producer->origin;
    if (stream.steps.count == open_.loop.capacity && stream.steps.stride == 1) {
      const size_t output = open_.loop.outputs.size();
      open_.loop.outputs.push_back({everyStep(stream.steps).first.rowOf(value, stream.sharding, {})});
      finishers_.emplace_back(value, [=, this](Builder& after) {
        return assembled(after, open_.loop.outputs[output].whole, value, stream.sharding);
      });
      return;
    }
    const Shape shape = withLeading(stream.steps.count, stream.sharding.ofRows(value->shape(), 1));
    const size_t carry =
        addCarries({before_.zeros({value->dtype(), shape})}, stream.steps,
                   [&](StepRows& rows, const Values& carries, Value* position) {
                     Value* row = rows.rowOf(value, stream.sharding, {});
                     return Values{rows.body().add(Op::Scatter, {carries[0], row, position}, Write::Set)};
                   });
    finishers_.emplace_back(value, [=, this](Builder& after) {
      return assembled(after, finalOf(carry), value, stream.sharding);
    });
  }

  void addSuccessor(const Loop& next) {
    Loop& loop = open_.loop;
    StepRows& rows = everyStep({.count = loop.capacity}).first;
    Cloner copies;
    copies.map(next.index, loop.index);
    for (const auto& [whole, element] : next.sequences)
      copies.map(element, body_.reshape(rows.rowOf(whole, Sharding::rows(0), {}), element->shape()));
    const size_t first = loop.carries.size();
    for (const Carry& carry : next.carries) {
      const size_t number = open_.addCarry(carry.initial);
      copies.map(carry.current, loop.carries[number].current);
      copies[carry.current]->name = carry.current->name;
      finishers_.emplace_back(carry.final, [=, this](Builder&) { return finalOf(number); });
    }
    for (const Node* node : next.body->nodes) copies.clone(body_, *node);
    for (size_t i = 0; i < next.carries.size(); ++i)
      loop.carries[first + i].next = copies[next.carries[i].next];
    for (const auto& [part, whole] : next.outputs) {
      finishers_.emplace_back(
          whole, [this, number = loop.outputs.size()](Builder&) { return open_.loop.outputs[number].whole; });
      loop.outputs.push_back({copies[part]});
    }
    finishers_.emplace_back(next.stepsRun, [this](Builder&) { return open_.loop.stepsRun; });
  }

  /// Each step picks as if all the indices were its own, and keeps what is.
  void addMaskedPick(const RowWork::Pick& pick) {
    const Node& node = *pick.node;
    before_.origin = body_.origin = node.origin;
    const size_t carry =
        addCarries({before_.zeros(node.result()->type)}, pick.table.steps,
                   [&](StepRows& rows, const Values& carries, Value* position) {
                     Builder& body = rows.body();
                     Values operands = node.operands;
                     operands[0] = rows.rowOf(operands[0], pick.table.sharding, {});
                     Value*& index = operands[1 + pick.table.sharding.axis];
                     Value* isOwn = body.add(Op::Equal, {index, body.broadcast(position, index->shape())});
                     index = body.zeros(index->type);
                     return Values{body.select(isOwn, body.add(Op::Gather, std::move(operands)), carries[0])};
                   });
    finishers_.emplace_back(node.result(), [=, this](Builder&) { return finalOf(carry); });
  }

  /// Each step looks only at the next index that is due.
  void addSortedPick(const RowWork::Pick& pick) {
    const Node& node = *pick.node;
    before_.origin = body_.origin = node.origin;
    const SortedIndices sorted(before_, node.operand(1), open_.loop.capacity);
    Type type = node.operand(0)->type;
    type.shape[0] = sorted.distinct->shape()[0];
    const size_t carry = addCarries(
        {before_.zeros(type), before_.sizeValue(0)}, pick.table.steps,
        [&](StepRows& rows, const Values& carries, Value* position) {
          Builder& body = rows.body();
          const Expr found(body, carries[1]);
          const Expr isDue =
              equal(found.with(body.add(Op::Gather, {sorted.distinct, found.value()})), found.with(position));
          Value* row = rows.rowOf(node.operand(0), pick.table.sharding, {});
          row = body.reshape(row, {type.shape.begin() + 1, type.shape.end()});
          return Values{body.add(Op::Scatter, {carries[0], row, where(isDue, found, -1).value()}, Write::Set),
                        (found + cast(isDue, DType::I64)).value()};
        });
    finishers_.emplace_back(node.result(), [=, this](Builder& after) {
      return after.add(Op::Gather, {finalOf(carry), sorted.places});
    });
  }

  Node& node_;
  StepRows::Scope scope_;
  OpenLoop open_;
  Builder& before_;
  Builder body_;
  std::optional<std::pair<StepRows, Value*>> everyStep_[2];
  /// Each makes what stands for a value, after the loop.
  std::vector<std::pair<const Value*, std::function<Value*(Builder&)>>> finishers_;
};

}  // namespace

Cloner absorbRows(const Builder& builder, Node& loop, const RowWork& work, const StepRows::Scope& scope) {
  return RowAbsorber(builder, loop, scope).run(work);
}

}  // namespace kiln::tapes
