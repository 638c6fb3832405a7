#pragma once

// The special functions that work on one element at a time, in f64 and in plain C++: the interpreter uses
// them too.

#include "codegen_templates/common/special/bessel.h"
#include "codegen_templates/common/special/draws.h"
#include "codegen_templates/common/special/incomplete_beta.h"
#include "codegen_templates/common/special/incomplete_gamma.h"
#include "codegen_templates/common/special/normal_excess.h"

/// A row of `KN_TAYLOR_TABLE`, as `partial` takes it.
#define KN_IN_TAYLOR_ARITHMETIC(function) [](const auto&... x) { return kn::special::function(x...); }
