#pragma once

#include "compiler/ir/graph.h"

namespace kiln::analysis {

/// The floats that a node compares with one another, seen through views, differences and casts; nothing if it
/// compares no two.
///
/// The derivative of `max` asks which elements equal the largest. A sum or a product that is computed again
/// may round in another way, and then none does. So a pass must not repeat one side of such a comparison
/// alone.
std::vector<const ir::Value*> comparedFloats(const ir::Node& node);

/// Whether it reduces floats to their largest or smallest.
bool takesExtreme(const ir::Node& node);

}  // namespace kiln::analysis
