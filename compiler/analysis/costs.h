#pragma once

#include "compiler/ir/estimate.h"
#include "compiler/ir/graph.h"

/// The cost model. Work is counted roughly, in additions of one element; only speed and memory may depend on
/// it.
namespace kiln::analysis {

/// Follows the operation's row in ops.def. Both arms of a branch count, and all the steps of a loop, of which
/// an unbounded one is taken to have `ir::kTypicalDim`.
ir::Size workOf(const ir::Node& node);
ir::Size workOf(const ir::Region& region);
/// Of all the runs of a node's region, given the work of one.
ir::Size workOfRuns(const ir::Node& node, const ir::Size& work);

/// A matrix product, a convolution or one of its gradients.
bool isProduct(const ir::Node& node);

using ViewTest = bool (*)(const ir::Node&);
/// Whether a value is cheaply made of positions and constants alone, through views that cost nothing, so that
/// it is never stored.
bool isFormula(const ir::Value* value, ViewTest isFreeView = ir::isView);

ir::Size bytesOf(const ir::Values& values);

// For choices that cannot wait for the call, each dim counts as `ir::kTypicalDim`.
inline double typicalCount(const ir::Value* value) { return typical(ir::elementCount(value->shape())); }
double typicalWork(const ir::Node& node);
double typicalWork(const ir::Region& region);
/// In operations on whole vectors, so a scalar costs as much as a short row.
double typicalVectorWork(const ir::Node& node);

/// From this cost on, an elementwise operation calls a library for each element.
inline constexpr int kLibraryCallCost = 80;
/// The elements of a typical vector register.
inline constexpr double kTypicalLanes = 8;

}  // namespace kiln::analysis
