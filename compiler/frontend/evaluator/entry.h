#pragma once

#include "compiler/frontend/evaluator/program.h"

namespace kiln::frontend {

/// Checks the top-level declarations, and adds their layers, params and states to the module.
void translateDeclarations(Program& program);

/// Adds an exported function to the module.
void translateEntry(Program& program, const ast::Declaration& entry);

}  // namespace kiln::frontend
