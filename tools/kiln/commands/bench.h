#pragma once

#include "runtime/json.h"
#include "tools/kiln/model.h"

namespace kiln::cli {

/// What `kiln bench --profile --json` prints.
Json profileAsJson(const Model& model, const kiln_entry& entry, Inputs inputs, double seconds);

}  // namespace kiln::cli
