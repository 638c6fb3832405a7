#pragma once

#include <vector>

#include "compiler/checks/gradient_table.h"
#include "compiler/ir/module.h"

namespace kiln::checks {

/// Turns a function, before differentiation, into one that compares each derivative that it takes with
/// central differences, all in f64. It then updates nothing, and its one result is the table. Gives the
/// table's rows.
std::vector<CheckedGradient> checkGradients(ir::Function& function);

}  // namespace kiln::checks
