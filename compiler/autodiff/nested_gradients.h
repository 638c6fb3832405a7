#pragma once

#include <functional>

#include "compiler/autodiff/activity.h"
#include "compiler/autodiff/rules.h"
#include "compiler/ir/clone.h"
#include "compiler/ir/walk.h"

/// The derivatives of a gradient, taken as gradients of a forward derivative: v · (Jᵀ c) = c · (J v).
///
/// Reversing a loop that is itself a reversal would need a row of each tape's cotangent for every step. This
/// way, each loop runs forward with its tangents beside it, and is checkpointed like any other.
namespace kiln::autodiff {

/// The `Vjp`s that are expanded only after the requests that differentiate them. Any that was taken through
/// the code of other regions is first given a copy of that code.
ir::NodeSet gradientsToKeep(ir::Function& function);

/// What the cotangents of such a node's results add to those of the values that it depends on, as far as they
/// are active in `outer`. The new code reads `primals` in their place.
std::vector<std::pair<ir::Value*, ir::Value*>> pullGradient(ir::Builder& builder, const ir::Node& vjp,
                                                            const Derivatives& cotangents,
                                                            const Activity& outer, const ir::Cloner& primals);

/// The tangents of such a node's results, as new `Vjp`s.
Derivatives pushGradient(ir::Builder& builder, const ir::Node& vjp,
                         const std::function<Derivative(const ir::Value*)>& tangentOf,
                         const ir::Cloner& primals);

}  // namespace kiln::autodiff
