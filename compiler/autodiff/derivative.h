#pragma once

#include "compiler/ir/expr.h"

namespace kiln::autodiff {

/// A tangent or a cotangent.
struct Derivative {
  ir::Value* value = nullptr;  // Null stands for zero.
  bool shielded = false;       // A `where` may have zeroed parts of it, which no factor may turn into NaN.

  explicit operator bool() const { return value; }
};

ir::Value* valueOrZeros(ir::Builder& builder, Derivative derivative, const ir::Type& type);
/// Calls a derivative `d_x` after its primal `x`, unless it has a name. Gives it back.
ir::Value* namedAfter(const ir::Value* primal, ir::Value* derivative);
Derivative add(ir::Builder& builder, Derivative a, Derivative b);

/// A derivative on its way through a rule, which can only scale it elementwise.
class Linear {
 public:
  Linear(const ir::Expr& expr, bool shielded) : expr_(expr), shielded_(shielded) {}
  Linear(ir::Builder& builder, Derivative derivative)
      : Linear({builder, derivative.value}, derivative.shielded) {}

  operator Derivative() const { return {expr_.value(), shielded_}; }
  const ir::Expr& expr() const { return expr_; }
  bool isShielded() const { return shielded_; }
  /// The same derivative after a linear operation that keeps its zeros.
  Linear with(const ir::Expr& expr) const { return {expr, shielded_}; }
  Linear shielded() const { return {expr_, true}; }

  Linear operator-() const { return with(-expr_); }
  Linear times(const ir::Expr& factor) const;
  Linear over(const ir::Expr& divisor) const;
  Linear onlyWhere(const ir::Expr& condition) const { return with(where(condition, expr_, 0)); }
  Linear exceptWhere(const ir::Expr& condition) const { return with(where(condition, 0, expr_)); }

 private:
  ir::Expr expr_;
  bool shielded_;
};

}  // namespace kiln::autodiff
