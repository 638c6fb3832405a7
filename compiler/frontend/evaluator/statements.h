#pragma once

#include <span>

#include "compiler/frontend/evaluator/context.h"

namespace kiln::frontend {

void execute(Context& c, std::span<const ast::Statement> statements);

}  // namespace kiln::frontend
