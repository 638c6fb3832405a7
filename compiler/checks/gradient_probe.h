#pragma once

#include "compiler/autodiff/activity.h"
#include "compiler/ir/expr.h"

namespace kiln::checks {

/// Compares one `Vjp` or `Jvp` with central differences of a weighted sum of its y.
class GradientProbe {
 public:
  /// Its variables have the rows of the table from `firstRow` on.
  GradientProbe(const ir::Node& request, const autodiff::ProgramOrder& order, int firstRow);

  const ir::Values& variables() const { return variables_; }

  /// Appends the comparisons, which must follow the request. Gives the table with the worst of them in it.
  ir::Value* emit(ir::Builder& builder, ir::Value* table) const;

 private:
  /// A line through the variables, and the weights that make y a number along it.
  struct Line {
    ir::Values directions;  // One for each variable.
    ir::Value* weights;
  };

  ir::Value* compareAlong(ir::Builder& builder, const Line& line, ir::Value* element) const;
  ir::Expr derivativeAlong(ir::Builder& builder, const Line& line) const;
  ir::Expr differenceAlong(const Line& line, const ir::Expr& step) const;
  ir::Expr movedY(const Line& line, const ir::Expr& distance) const;

  const ir::Node& request_;
  ir::Values variables_;
  std::vector<ir::Node*> path_;  // From the variables to y.
  int firstRow_;
};

}  // namespace kiln::checks
