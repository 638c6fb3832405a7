#include "compiler/autodiff/derivative.h"

namespace kiln::autodiff {

using namespace ir;

Derivative seed(Value* value) { return {value, value->rank() > 0 || !value->producerIf(Op::Constant)}; }

Value* valueOrZeros(Builder& builder, Derivative derivative, const Type& type) {
  return derivative ? derivative.value : builder.zeros({computedIn(type.dtype), type.shape});
}

Value* asValueOf(Builder& builder, Derivative derivative, const Type& type) {
  return builder.cast(valueOrZeros(builder, derivative, type), type.dtype);
}

Derivative widened(Builder& builder, Derivative derivative) {
  return derivative ? Derivative{builder.widen(derivative.value), derivative.masked} : derivative;
}

Value* namedAfter(const Value* primal, Value* derivative) {
  if (derivative->name.empty() && !primal->name.empty()) derivative->name = "d_" + primal->name;
  return derivative;
}

Derivative add(Builder& builder, Derivative a, Derivative b) {
  if (!a || !b) return a ? a : b;
  return {builder.add(Op::Add, {builder.widen(a.value), builder.widen(b.value)}), a.masked && b.masked};
}

Linear Linear::times(const Expr& factor) const {
  return with(apply(masked_ ? Op::GuardedMul : Op::Mul, {expr_, factor}));
}

Linear Linear::over(const Expr& divisor) const {
  return with(apply(masked_ ? Op::GuardedDiv : Op::Div, {expr_, divisor}));
}

Linear Linear::weightedBy(const Expr& weight) const {
  Expr guard = weight;
  if (masked_) {
    // Only weights that would spoil a zero are replaced, so that the product keeps its own derivative.
    const Expr isNotFinite = notEqual(weight - weight, 0);
    guard = where(isNotFinite & equal(expr_, 0), 0, weight);
  }
  return {apply(Op::GuardedMul, {guard, expr_}), true};
}

}  // namespace kiln::autodiff
