#pragma once

#include <unordered_map>
#include <variant>
#include <vector>

#include "compiler/autodiff/derivative.h"

namespace kiln::autodiff {

/// Something to add to a cotangent: to all of it, to a window, or at the indices of a `Gather`.
struct Contribution {
  Derivative derivative;
  std::variant<std::monostate, ir::Window, ir::Values> place;
};

/// The sums that a reverse pass of one region builds up.
///
/// A contribution to a part waits until its sum is read, and is then added in place to whatever else there
/// is. So reading one row of a table costs one row in reverse too, even at each step of a loop.
class Cotangents {
 public:
  /// Makes `running` the whole cotangent so far. It is added to the sum of what follows, so
  /// that an accumulating carry has one addition on its path.
  void resume(const ir::Value* primal, Derivative running);
  void add(ir::Builder& builder, const ir::Value* primal, Contribution contribution);

  /// The sum so far.
  Derivative total(ir::Builder& builder, const ir::Value* primal);

 private:
  struct Sum {
    Derivative running;
    Derivative dense;
    std::vector<std::pair<Contribution, ir::Origin>> parts;
  };

  std::unordered_map<const ir::Value*, Sum> sums_;
};

}  // namespace kiln::autodiff
