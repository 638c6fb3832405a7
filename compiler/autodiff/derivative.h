#pragma once

#include <unordered_set>

#include "compiler/ir/control_flow.h"
#include "compiler/ir/expr.h"

namespace kiln::autodiff {

/// A tangent or a cotangent. It is masked if some of its elements may be zero because no path joins them to
/// the seed: a `where` did not select them, say. No factor may turn those zeros into NaN.
struct Derivative {
  ir::Value* value = nullptr;  // Null stands for zero.
  bool masked = true;

  explicit operator bool() const { return value; }
};

/// Where a pass starts. A seed other than a constant number may pick some elements and leave others.
Derivative seed(ir::Value* value);

/// The derivatives of halves are f32, so that their terms add up without loss. `type` is the primal's.
ir::Value* valueOrZeros(ir::Builder& builder, Derivative derivative, const ir::Type& type);
/// The same where the program reads it, which rounds it to the primal's dtype.
ir::Value* asValueOf(ir::Builder& builder, Derivative derivative, const ir::Type& type);
/// For a derivative that the program has given, and that may be a half.
Derivative widened(ir::Builder& builder, Derivative derivative);
/// Calls a derivative `d_x` after its primal `x`, unless it has a name. Gives it back.
ir::Value* namedAfter(const ir::Value* primal, ir::Value* derivative);
Derivative add(ir::Builder& builder, Derivative a, Derivative b);

/// The carries whose derivative is masked at some step. That shows only once the body has been
/// differentiated, so a pass is repeated until this has stopped growing.
class MaskedCarries {
 public:
  /// Takes account of what enters the carry, at the start or after a step. True if that is news.
  bool note(const ir::Carry& carry, Derivative entering) {
    return entering.masked && currents_.insert(carry.current).second;
  }
  Derivative of(const ir::Carry& carry, ir::Value* derivative) const {
    return {derivative, currents_.contains(carry.current)};
  }

 private:
  std::unordered_set<const ir::Value*> currents_;
};

/// A derivative on its way through a rule, which can only scale it elementwise.
class Linear {
 public:
  Linear(const ir::Expr& expr, bool masked) : expr_(expr), masked_(masked) {}
  Linear(ir::Builder& builder, Derivative derivative)
      : Linear({builder, derivative.value}, derivative.masked) {}

  operator Derivative() const { return {expr_.value(), masked_}; }
  const ir::Expr& expr() const { return expr_; }
  bool isMasked() const { return masked_; }
  /// The same derivative after a linear operation that keeps its zeros.
  Linear with(const ir::Expr& expr) const { return {expr, masked_}; }
  Linear masked() const { return {expr_, true}; }

  Linear operator-() const { return with(-expr_); }
  Linear times(const ir::Expr& factor) const;
  Linear over(const ir::Expr& divisor) const;
  /// A product in which a weight of zero leaves its element out.
  Linear weightedBy(const ir::Expr& weight) const;
  Linear onlyWhere(const ir::Expr& condition) const { return {where(condition, expr_, 0), true}; }
  Linear exceptWhere(const ir::Expr& condition) const { return {where(condition, 0, expr_), true}; }

 private:
  ir::Expr expr_;
  bool masked_;
};

}  // namespace kiln::autodiff
