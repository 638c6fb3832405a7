#pragma once

#include <string_view>

#include "compiler/ir/graph.h"

namespace kiln::frontend {

/// A rule that was not expanded holds just a check that fails with this.
inline constexpr std::string_view kMissingRule = "a derivative needs a rule that was not expanded";

/// A call whose rule was not expanded but may be needed by a derivative, or null.
const ir::Node* findMissingRule(const ir::Region& body);

}  // namespace kiln::frontend
