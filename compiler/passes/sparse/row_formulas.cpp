#include "compiler/passes/sparse/row_formulas.h"

#include <algorithm>

#include "compiler/ir/expr.h"
#include "compiler/passes/rules.h"

namespace kiln::passes {

using namespace ir;

namespace {

using ValueMap = std::unordered_map<const Value*, Value*>;

/// That in the rows without a gradient, a formula is just `tensor` if a bool scalar holds.
struct Unchanged {
  Value* tensor;
  Value* condition;
};

/// Each formula has two parts: its listed rows, and its *background*, which is its value for a gradient of
/// zero.
class RowEvaluator {
 public:
  RowEvaluator(Builder& builder, const RowFormulas& formulas, const DistinctRows& rows)
      : builder_(builder),
        formulas_(formulas),
        distinct_(rows),
        members_(formulas.nodes.begin(), formulas.nodes.end()) {
    rows_[formulas.gradient] = rows.contents;
    scalars_[formulas.gradient] = builder.scalar(formulas.gradient->dtype(), 0);
    scaledZeros_.insert(formulas.gradient);
  }

  /// All the rows are read before any background is made, so that it can go over its old value.
  Values run() {
    for (const Node* node : formulas_.nodes) {
      if (node->op == Op::Reduce) continue;
      builder_.origin = node->origin;
      Values operands = node->operands;
      for (Value*& operand : operands) operand = rowsOf(operand);
      rows_[node->result()] = rebuild(builder_, *node, std::move(operands));
      analyze(*node);
    }
    for (const Value* result : formulas_.results)
      if (result->producer->op != Op::Reduce) makeBackground(result);

    Values results;
    for (Value* result : formulas_.results) {
      const Node& node = *result->producer;
      builder_.origin = node.origin;
      results.push_back(node.op == Op::Reduce ? reduced(node) : withRows(result));
    }
    return results;
  }

 private:
  Value* rowsOf(Value* value) {
    Value*& rows = rows_[value];
    if (rows) return rows;
    return rows = repeatsScalar(value) ? builder_.broadcast(scalarOf(value), distinct_.contents->shape())
                                       : builder_.add(Op::Gather, Values{value} + distinct_.indices);
  }

  /// The background, if that is one scalar; or null.
  Value* scalarOf(Value* value) {
    if (const auto found = scalars_.find(value); found != scalars_.end()) return found->second;
    if (!repeatsScalar(value)) return nullptr;
    while (value->rank() > 0) value = value->producer->operand(0);
    return value;
  }

  void analyze(const Node& node) {
    Values scalars = node.operands;
    for (Value*& operand : scalars) operand = scalarOf(operand);
    if (std::ranges::count(scalars, nullptr) == 0) {
      scalars_[node.result()] = rebuild(builder_, node, std::move(scalars));
      if (scalesZero(node)) scaledZeros_.insert(node.result());
    } else if (const std::optional<Unchanged> found = leavesUnchanged(node)) {
      unchanged_.emplace(node.result(), *found);
    }
  }

  bool scalesZero(const Node& node) const {
    const auto isZero = [&](int operand) { return scaledZeros_.contains(node.operand(operand)); };
    switch (node.op) {
      case Op::Neg:
      case Op::Cast:
      case Op::Div: return isZero(0);
      case Op::Mul: return isZero(0) || isZero(1);
      case Op::Select: return isZero(1) && isZero(2);
      default: return false;
    }
  }

  std::optional<Unchanged> unchangedPart(Value* value) {
    if (const auto found = unchanged_.find(value); found != unchanged_.end()) return found->second;
    if (members_.contains(value->producer) || scalarOf(value)) return std::nullopt;
    return Unchanged{value, builder_.scalar(DType::Bool, 1)};
  }

  std::optional<Unchanged> leavesUnchanged(const Node& node) {
    const auto both = [&](Value* a, Value* b) { return builder_.add(Op::BitAnd, {a, b}); };
    if (node.op == Op::Select) {
      const auto then = unchangedPart(node.operand(1)), otherwise = unchangedPart(node.operand(2));
      if (!then || !otherwise || then->tensor != otherwise->tensor) return std::nullopt;
      return Unchanged{then->tensor, both(then->condition, otherwise->condition)};
    }
    if (node.op != Op::Add && node.op != Op::Sub && node.op != Op::Mul) return std::nullopt;
    const int side = node.op != Op::Sub && scalarOf(node.operand(0)) ? 1 : 0;
    const std::optional<Unchanged> kept = unchangedPart(node.operand(side));
    Value* other = node.operand(1 - side);
    if (!kept || !scalarOf(other)) return std::nullopt;
    if (node.op != Op::Mul && formulas_.assumesFiniteFactors && scaledZeros_.contains(other)) return kept;
    const Expr isNeutral = equal(Expr(builder_, scalarOf(other)), node.op == Op::Mul ? 1 : 0);
    return Unchanged{kept->tensor, both(kept->condition, isNeutral.value())};
  }

  void makeBackground(const Value* result) {
    builder_.origin = result->producer->origin;
    const auto found = unchanged_.find(result);
    if (found == unchanged_.end()) {
      backgroundOf(builder_, result->producer->result(), backgrounds_);
      return;
    }
    Builder keeping = builder_.nested(), changing = builder_.nested();
    ValueMap known = backgrounds_;
    keeping.region()->results = {found->second.tensor};
    changing.region()->results = {backgroundOf(changing, result->producer->result(), known)};
    backgrounds_[result] =
        builder_.branch(found->second.condition, keeping.region(), changing.region())->result();
  }

  Value* backgroundOf(Builder& builder, Value* value, ValueMap& known) {
    if (known.contains(value)) return known.at(value);
    if (Value* scalar = scalarOf(value)) return builder.broadcast(scalar, value->shape());
    if (!members_.contains(value->producer)) return value;
    Values operands = value->producer->operands;
    for (Value*& operand : operands) operand = backgroundOf(builder, operand, known);
    builder.origin = value->producer->origin;
    return known[value] = rebuild(builder, *value->producer, std::move(operands));
  }

  Value* withRows(Value* value) {
    Value* background = backgroundOf(builder_, value, backgrounds_);
    return builder_.add(Op::Scatter, Values{background, rows_.at(value)} + distinct_.indices, Write::Set);
  }

  /// A list is shorter than its table, so the background always takes part.
  Value* reduced(const Node& node) {
    const Combiner combiner = node.get<Reduction>().combiner;
    const Expr rows(builder_, rows_.at(node.operand(0))), background(builder_, scalars_.at(node.operand(0)));
    Value* spare = builder_.broadcast(
        combiner == Combiner::Sum ? background.filled(0).value() : background.value(), rows->shape());
    const Expr listed = reduce(rows.with(builder_.select(distinct_.isUsed, rows.value(), spare)), combiner,
                               axisRange(0, rows->rank()));
    if (combiner != Combiner::Sum)
      return apply(combiner == Combiner::Max ? Op::Maximum : Op::Minimum, {listed, background}).value();

    const auto size = [&](const Shape& shape) { return rows.with(builder_.sizeValue(elementCount(shape))); };
    const Expr usedRows = sum(cast(rows.with(distinct_.isUsed), DType::I64), {0});
    const Expr others =
        size(node.operand(0)->shape()) - usedRows * size({rows->shape().begin() + 1, rows->shape().end()});
    return (listed + cast(others, listed->dtype()) * background).value();
  }

  Builder& builder_;
  const RowFormulas& formulas_;
  const DistinctRows& distinct_;
  const NodeSet members_;
  ValueMap rows_;
  ValueMap scalars_;
  ValueMap backgrounds_;
  ValueSet scaledZeros_;
  std::unordered_map<const Value*, Unchanged> unchanged_;
};

}  // namespace

bool repeatsScalar(const Value* value) { return behindViews(value)->rank() == 0; }

Values evaluateByRows(Builder& builder, const RowFormulas& formulas, const DistinctRows& rows) {
  return RowEvaluator(builder, formulas, rows).run();
}

}  // namespace kiln::passes
