#pragma once

#include "runtime/json.h"
#include "tools/kiln/inspected_call.h"
#include "tools/kiln/terminal/colour.h"

namespace kiln::cli {

/// A paragraph for each kernel, indented under the one that runs it; or only for those that answer to a name.
std::string formatKernels(std::span<const InspectedCall> calls, const std::string& only,
                          const Painter& paint);
Json kernelsToJson(std::span<const InspectedCall> calls, const std::string& only);

Json toJson(const report::Kernel& kernel);

}  // namespace kiln::cli
