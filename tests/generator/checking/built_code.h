#pragma once

#include "runtime/model/library.h"
#include "tests/generator/checking/trial.h"

namespace kiln::generator {

/// Makes a trial's call of a library, with several thread counts and budgets. Throws the first Fault.
void checkBuiltCode(const runtime::Library& library, const Trial& trial, Counts& counts);

}  // namespace kiln::generator
