#pragma once

#include "compiler/ir/builder.h"

namespace kiln::passes {

/// The rule that writes `Cofactors` in terms of solves and determinants. The first and second derivatives of
/// a determinant hold for any matrix; beyond order 3, higher ones need a regular matrix.
ir::Value* expandCofactors(ir::Builder& builder, const ir::Node& node);

}  // namespace kiln::passes
