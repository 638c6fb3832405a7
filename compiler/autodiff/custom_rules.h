#pragma once

#include "compiler/autodiff/rules.h"

/// The derivatives of a `Call` that carries a rule. `call` is a copy whose arguments and results may be read.
namespace kiln::autodiff {

/// Inlines the rule.
Derivatives pushByRule(ir::Builder& builder, const ir::Node& call, const Derivatives& tangents);

/// Transposes the rule. It is linear in the tangents, so that is its own reverse derivative by them, at zero.
Derivatives pullByRule(ir::Builder& builder, const ir::Node& call, const Derivatives& cotangents);

}  // namespace kiln::autodiff
