#pragma once

#include <optional>

#include "compiler/autodiff/derivative.h"

/// What the rules of the matrix operations share.
namespace kiln::autodiff {

/// The places off some axes at which a derivative is not all zero. It is taken first, so that the derivative
/// need not outlive the work on it.
class Reach {
 public:
  Reach(const Linear& d, const ir::Axes& axes);
  /// The matrices of a batch at which any of several cotangents is not all zero.
  Reach(const std::vector<ir::Expr>& cotangents, int batchRank);

  /// `result` depends linearly on the derivative, apart for each place. Where that does not reach it is zero,
  /// even if the matrix is singular there. If the axes were the last ones, it may have more or fewer of
  /// those.
  Linear limit(const ir::Expr& result) const;

 private:
  ir::Axes places_;
  std::optional<ir::Expr> magnitude_;  // Of a masked derivative.
};

}  // namespace kiln::autodiff
