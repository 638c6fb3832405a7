#pragma once

#include "compiler/autodiff/rules.h"

namespace kiln::autodiff {

/// The derivatives of a `Call` that carries a rule.
extern const Rule kCustomRule;

}  // namespace kiln::autodiff
