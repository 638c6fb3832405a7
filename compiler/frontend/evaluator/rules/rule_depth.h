#pragma once

#include <string_view>

#include "compiler/ir/graph.h"

namespace kiln::frontend {

/// A rule that was not expanded holds just a check that fails with this.
inline constexpr std::string_view kMissingRule = "a derivative needs a rule that was not expanded";

/// Drops every check but that one, in rules too.
void dropChecksWithRules(ir::Region& region);

/// The names of values whose code asks whether it is differentiated that often. No program can write them.
inline constexpr std::string_view kOnceProbe = "<once>", kTwiceProbe = "<twice>";

struct Orders {
  const ir::Node* missingRule = nullptr;  // A call whose rule was not expanded but may be needed.
  bool reachesOnceProbe = false, reachesTwiceProbe = false;
};

/// Counts how many times each node may be differentiated.
Orders surveyOrders(const ir::Region& body);

}  // namespace kiln::frontend
