#pragma once

#include <string_view>

// A metric's tally is an f64[K + 1, 2] among its entry's results. Each of the first K rows has a term of the
// metric, and the count by which that term was divided. The last row starts with the rest of the metric.

namespace kiln::runtime {

/// Its name is this, followed by the metric's.
inline constexpr std::string_view kTallyPrefix = "kiln.tally.";

}  // namespace kiln::runtime
