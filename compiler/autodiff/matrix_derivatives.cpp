#include "compiler/autodiff/matrix_derivatives.h"

namespace kiln::autodiff {

using namespace ir;

Reach::Reach(const Linear& d, const Axes& axes) : places_(otherAxes(axes, d.expr()->rank())) {
  if (d.isMasked()) magnitude_ = sum(apply(Op::Abs, {d.expr()}), axes);
}

Reach::Reach(const std::vector<Expr>& cotangents, int batchRank) : places_(axisRange(0, batchRank)) {
  for (const Expr& cotangent : cotangents) {
    const Expr own = sum(apply(Op::Abs, {cotangent}), axisRange(batchRank, cotangent->rank()));
    magnitude_ = magnitude_ ? *magnitude_ + own : own;
  }
}

Linear Reach::limit(const Expr& result) const {
  if (!magnitude_) return {result, false};
  const Expr isFinite = equal(result - result, 0);
  const Expr magnitude = spread(*magnitude_, result->shape(), otherAxes(places_, result->rank()));
  return Linear(result, true).onlyWhere(isFinite | notEqual(magnitude, 0));
}

}  // namespace kiln::autodiff
