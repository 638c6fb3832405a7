#pragma once

#include "compiler/ir/clone.h"
#include "compiler/tapes/streams/row_work.h"

namespace kiln::tapes {

/// Appends the loop to the builder's region, with the work as part of its step. Gives what now stands for the
/// work's totals, picks and kept values.
ir::Cloner absorbRows(const ir::Builder& builder, ir::Node& loop, const RowWork& work,
                      const StepRows::Scope& scope);

}  // namespace kiln::tapes
