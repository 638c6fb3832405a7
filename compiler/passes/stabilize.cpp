#include "compiler/passes/stabilize.h"

#include "compiler/ir/expr.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/homes.h"
#include "compiler/passes/rules.h"

namespace kiln::passes {

using namespace ir;

namespace {

ValueSet variablesDifferentiatedBy(const Region& body) {
  ValueSet variables;
  forEachNode(body, [&](const Node& node) {
    for (const Value* variable : variablesOf(node)) variables.insert(variable);
  });
  return variables;
}

bool picksElements(Op op) { return kindOf(op) == OpKind::View || op == Op::Gather; }

/// A value as a formula sees it: through the views and gathers that lie in between. These commute with
/// elementwise operations, so they can be applied to the operands instead.
class Seen {
 public:
  Seen(Value* value, const ValueSet& barriers) : value_(value), barriers_(&barriers) {}

  /// The result of an `op` that this value is picked from.
  std::optional<Seen> from(Op op) const {
    Seen source = *this;
    while (source.value_->producer && !barriers_->contains(source.value_)) {
      const Node* node = source.value_->producer;
      if (node->op == op) return source;
      if (!picksElements(node->op)) break;
      source.picks_.push_back(node);
      source.value_ = node->operand(0);
    }
    return std::nullopt;
  }

  const Node& node() const { return *value_->producer; }

  /// An operand of the elementwise operation that `from` found.
  Seen operand(int index) const {
    Seen seen = *this;
    seen.value_ = node().operand(index);
    return seen;
  }

  /// The operand of an `op` that this value is picked from.
  std::optional<Seen> argumentOf(Op op) const {
    const auto source = from(op);
    return source ? std::optional(source->operand(0)) : std::nullopt;
  }

  bool is(double number) const {
    const Value* value = value_;
    while (!barriers_->contains(value) && value->producer) {
      const Node& node = *value->producer;
      if (node.op == Op::Constant) return isUniformly(value, number);
      if (kindOf(node.op) != OpKind::View && (node.op != Op::Cast || !isFloat(value->dtype()))) break;
      value = node.operand(0);
    }
    return false;
  }

  /// The x of number + x.
  std::optional<Seen> addedTo(double number) const {
    if (const auto sum = from(Op::Add)) {
      if (sum->operand(0).is(number)) return sum->operand(1);
      if (sum->operand(1).is(number)) return sum->operand(0);
    }
    return std::nullopt;
  }

  Expr build(Builder& builder) const { return pickFrom(builder, value_); }

  /// Picks the same elements from another tensor.
  Expr pickFrom(Builder& builder, Value* source) const {
    for (auto pick = picks_.rbegin(); pick != picks_.rend(); ++pick)
      source = rebuildOn(builder, **pick, source);
    return {builder, source};
  }

 private:
  Value* value_;
  const ValueSet* barriers_;
  std::vector<const Node*> picks_;  // Outermost first.
};

Value* logOnePlus(Builder& builder, const Seen& x) {
  if (const auto exponent = x.argumentOf(Op::Exp))
    return apply(Op::Softplus, {exponent->build(builder)}).value();
  return nullptr;
}

Value* logarithm(Builder& builder, const Seen& x, const ValueSet& barriers, const Homes& homes) {
  if (const auto small = x.addedTo(1)) {
    Value* softplus = logOnePlus(builder, *small);
    return softplus ? softplus : apply(Op::Log1p, {small->build(builder)}).value();
  }
  if (const auto logit = x.argumentOf(Op::Sigmoid))
    return (-apply(Op::Softplus, {-logit->build(builder)})).value();
  if (const auto difference = x.from(Op::Sub); difference && difference->operand(0).is(1)) {
    const auto logit = difference->operand(1).argumentOf(Op::Sigmoid);
    return logit ? (-apply(Op::Softplus, {logit->build(builder)})).value() : nullptr;
  }
  if (const auto softmax = x.from(Op::Softmax)) {
    const Node& node = softmax->node();
    Builder beside = homes.beside(node, builder);
    return softmax->pickFrom(builder, beside.add(Op::LogSoftmax, node.operands, node.attribute)).value();
  }
  if (const auto total = x.from(Op::Reduce)) {
    const auto& [combiner, axes] = total->node().get<Reduction>();
    const auto exponent = Seen(total->node().operand(0), barriers).argumentOf(Op::Exp);
    if (combiner != Combiner::Sum || !exponent) return nullptr;
    Builder beside = homes.beside(total->node(), builder);
    return total->pickFrom(builder, beside.add(Op::LogSumExp, {exponent->build(beside).value()}, axes))
        .value();
  }
  return nullptr;
}

/// For a + b or a - b, where b is minus one.
Value* expMinusOne(Builder& builder, const Seen& a) {
  const auto exponent = a.argumentOf(Op::Exp);
  return exponent ? apply(Op::Expm1, {exponent->build(builder)}).value() : nullptr;
}

Value* logistic(Builder& builder, const Seen& denominator) {
  const auto power = denominator.addedTo(1);
  const auto exponent = power ? power->argumentOf(Op::Exp) : std::nullopt;
  return exponent ? apply(Op::Sigmoid, {-exponent->build(builder)}).value() : nullptr;
}

Value* stableForm(Builder& builder, const Node& node, const ValueSet& barriers, const Homes& homes) {
  const auto operand = [&](int index) { return Seen(node.operand(index), barriers); };
  switch (node.op) {
    case Op::Log: return logarithm(builder, operand(0), barriers, homes);
    case Op::Log1p: return logOnePlus(builder, operand(0));
    case Op::Sub: return operand(1).is(1) ? expMinusOne(builder, operand(0)) : nullptr;
    case Op::Add:
      if (operand(0).is(-1)) return expMinusOne(builder, operand(1));
      return operand(1).is(-1) ? expMinusOne(builder, operand(0)) : nullptr;
    case Op::Div: return operand(0).is(1) ? logistic(builder, operand(1)) : nullptr;
    default: return nullptr;
  }
}

}  // namespace

void stabilize(Function& function) {
  ValueSet barriers = variablesDifferentiatedBy(*function.body);
  const Homes homes(*function.body);
  applyRule(function.graph, *function.body, [&](Builder& builder, const Node& node) -> Value* {
    const bool isBarrier = barriers.contains(node.result());
    if (node.op == Op::Variable) return isBarrier ? nullptr : node.operand(0);
    Value* stable = stableForm(builder, node, barriers, homes);
    if (stable && isBarrier) barriers.insert(stable);
    return stable;
  });
}

}  // namespace kiln::passes
