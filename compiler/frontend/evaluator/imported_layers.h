#pragma once

#include "compiler/frontend/evaluator/context.h"

/// Instances of a layer that `import "model.onnx" as Name` declares.
namespace kiln::frontend {

bool isImported(const Namespace& instance);

/// Each instance gets its own copy of the model's params, as members.
void declareImportedParams(Context& c, Namespace& instance);

/// Gives the model's output, or a list if it has several.
Value callImported(Context& c, Namespace& instance, const Arguments& arguments);

}  // namespace kiln::frontend
