#pragma once

#include "compiler/frontend/evaluator/context.h"

namespace kiln::frontend {

/// An assignment, or an `update` without an optimizer.
void run(Context& c, const ast::Assignment& assignment);

/// The name at which a target such as `a[i].b` starts.
const ast::Name& rootOf(const ast::Expression& target);

}  // namespace kiln::frontend
