#include "compiler/autodiff/derivative.h"

namespace kiln::autodiff {

using namespace ir;

Value* valueOrZeros(Builder& builder, Derivative derivative, const Type& type) {
  return derivative ? derivative.value : builder.zeros(type);
}

Value* namedAfter(const Value* primal, Value* derivative) {
  if (derivative->name.empty() && !primal->name.empty()) derivative->name = "d_" + primal->name;
  return derivative;
}

Derivative add(Builder& builder, Derivative a, Derivative b) {
  if (!a || !b) return a ? a : b;
  return {builder.add(Op::Add, {a.value, b.value}), a.shielded || b.shielded};
}

Linear Linear::times(const Expr& factor) const {
  return with(apply(shielded_ ? Op::GuardedMul : Op::Mul, {expr_, factor}));
}

Linear Linear::over(const Expr& divisor) const {
  if (!shielded_) return with(expr_ / divisor);
  return times(1 / divisor);
}

}  // namespace kiln::autodiff
