#pragma once

#include <vector>

#include "compiler/schedule/loop_ir/loop_ir.h"
#include "compiler/support/thresholds.h"

namespace kiln::codegen {

/// Joins neighbouring steps that often come together, since a longer step spends less on finding its operands
/// and is still compiled once. Steps are given by where they end in the block.
std::vector<size_t> joinRepeats(const schedule::Block& block, const std::vector<size_t>& ends,
                                const Thresholds& thresholds);

}  // namespace kiln::codegen
