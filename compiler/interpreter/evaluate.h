#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/ir/graph.h"

namespace kiln::interpreter {

using Literals = std::vector<ir::Literal>;
using Symbols = std::map<std::string, int64_t>;

/// Each symbol in `size` must have a value.
int64_t evaluate(const ir::Size& size, const Symbols& symbols);

ir::Literal zerosOf(const ir::Type& type, const Symbols& symbols);

/// The results of one node, which is not an effect, a request for a derivative or an operation with regions.
/// An elementwise result has the shape of the literals given, so scalars can stand for uniform tensors.
Literals evaluate(const ir::Node& node, const Literals& operands, const Symbols& symbols = {});

}  // namespace kiln::interpreter
