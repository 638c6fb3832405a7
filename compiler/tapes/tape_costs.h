#pragma once

#include "compiler/ir/graph.h"

/// Rough costs for choosing between storing and recomputing, in additions of one element. Each dim counts as
/// a typical size.
namespace kiln::tapes {

double typicalBytes(const ir::Type& type);
/// Of writing a value to a tape and reading it back.
double costToStore(const ir::Type& type);
/// Of passing a value from one step to the next.
double costToCarry(const ir::Type& type);
/// For a node without regions.
double costToCompute(const ir::Node& node);

}  // namespace kiln::tapes
