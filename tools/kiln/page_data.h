#pragma once

#include "runtime/json.h"
#include "tools/kiln/inspected_call.h"

namespace kiln::cli {

/// What the page shows, as compiler/report/page/main.js reads it. A call that has all its arguments is timed.
Json pageData(const CommandLine& line, const Inspection& inspection);

Json toJson(std::span<const PassReport> passes);

}  // namespace kiln::cli
