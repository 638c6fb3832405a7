#pragma once

#include <vector>

#include "compiler/autodiff/activity.h"

namespace kiln::autodiff {

/// The code from the results of an `Eigh` or `Svd` to a value that no longer depends on which vectors were
/// chosen, such as `(V * sqrt(w)) @ V.mT`.
struct SpectralFunction {
  const ir::Node* factorization;
  std::vector<ir::Node*> nodes;  // In order.
  ir::Value* result;
  /// The result may still depend on the choice, but what is made of it cannot be followed from here.
  bool escapes;
};

using SpectralFunctions = std::vector<SpectralFunction>;

/// Those that mix values with vectors, and those that escape. The region's results escape; the activity's ys
/// are where everything ends.
SpectralFunctions findSpectralFunctions(const ir::Region& region, const Activity& activity);

}  // namespace kiln::autodiff
