#pragma once

#include <string_view>

#include "compiler/ir/graph.h"

namespace kiln::frontend {

/// A rule that was not expanded holds just a check that fails with this.
inline constexpr std::string_view kMissingRule = "a derivative needs a rule that was not expanded";

/// The name of a value whose code is to know how often it is differentiated. No program can write it.
inline constexpr std::string_view kOrderProbe = "<order>";

struct Orders {
  const ir::Node* missingRule = nullptr;  // A call whose rule was not expanded but may be needed.
  int probedOrder = 0;                    // The highest at any such value.
};

/// Counts how many times each node may be differentiated.
Orders surveyOrders(const ir::Region& body);

}  // namespace kiln::frontend
