#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "compiler/ir/expr.h"
#include "compiler/ir/walk.h"

/// Reads the IR as mathematics, whatever its spelling.
namespace kiln::passes {

/// A value, seen through the views and gathers that lie between the parts of a formula. These commute with
/// elementwise operations, so they can be applied to the operands instead. A barrier, which is a variable
/// that a derivative is taken by, is never looked into.
class Formula {
 public:
  Formula(ir::Value* value, const ir::ValueSet& barriers);

  /// Another value, with the same barriers.
  Formula of(ir::Value* value) const { return {value, *barriers_}; }
  Formula of(const ir::Expr& value) const { return of(value.value()); }

  /// The operation that this value is picked from; null for a parameter or a barrier.
  const ir::Node* node() const { return barriers_->contains(source_) ? nullptr : source_->producer; }
  bool is(ir::Op op) const { return node() && node()->op == op; }
  /// An operand of that operation, which must be elementwise.
  Formula operand(int index) const;
  /// The x of f(x), for an elementwise f.
  std::optional<Formula> argumentOf(ir::Op op) const;
  /// Whether this is exp(x), or c ** x for a constant c above 0.
  bool isExponential() const;
  /// The logarithm of such a value.
  ir::Expr buildExponent(ir::Builder& builder) const;
  /// What is reduced, if this value is picked from such a reduction.
  std::optional<Formula> reducedBy(ir::Combiner combiner) const;
  /// The value of every element, if it is a constant.
  std::optional<double> number() const;

  /// Whether elements may have been repeated, so that a function of them would cost more than at their
  /// source.
  bool repeats() const;
  /// Whether a reduction's result is repeated along just the `axes` that it dropped, as `keepdims` arranges.
  bool isSpreadBack(const ir::Axes& axes) const;

  /// 1 if the two are surely equal, -1 if each is surely the other's negative, and otherwise 0.
  friend int relation(const Formula& a, const Formula& b);

  ir::Expr build(ir::Builder& builder) const { return pickFrom(builder, source_); }
  /// Picks the same elements from another tensor.
  ir::Expr pickFrom(ir::Builder& builder, ir::Value* source) const;

 private:
  class Comparison;

  void skipPicks();

  ir::Value* source_;
  const ir::ValueSet* barriers_;
  std::vector<const ir::Node*> picks_;  // Outermost first.
};

/// A term of a sum, or a factor of a product.
struct Part {
  Formula formula;
  bool isInverse = false;  // It is subtracted, or divided by.
};

using Parts = std::vector<Part>;

/// The terms of a sum, with signs and zeros taken out; at most `limit`, so the last may themselves be sums.
Parts termsOf(const Formula& sum, size_t limit = 8);

/// ±(a * b / c …). A small constant power counts as repeated factors.
struct Product {
  explicit Product(const Formula& formula);

  /// In the order in which they were written, and shaped as `like`.
  ir::Expr build(const ir::Expr& like) const;

  /// Removes the first exponential that multiplies and that `suits`, and gives it.
  template <class Predicate>
  std::optional<Formula> takeExponential(Predicate suits) {
    const auto power = std::ranges::find_if(factors, [&](const Part& factor) {
      return !factor.isInverse && factor.formula.isExponential() && suits(factor.formula);
    });
    if (power == factors.end()) return std::nullopt;
    Formula taken = power->formula;
    factors.erase(power);
    return taken;
  }

  Parts factors;
  bool isNegative = false;
};

/// The x of x * x or x ** 2.
std::optional<Formula> squareRootOf(const Formula& square);

/// ±1 ± x, in any order.
struct UnitSum {
  static std::optional<UnitSum> of(const Formula& sum);

  bool isOneNegative;
  Part other;
};

}  // namespace kiln::passes
