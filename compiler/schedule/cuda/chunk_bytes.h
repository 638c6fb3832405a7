#pragma once

#include "compiler/ir/module.h"

namespace kiln::schedule {

/// What one chunk of the work for one of NVIDIA's libraries may take. Each costs three launches, so where the
/// budget leaves the full quota of 16 MiB, this is 256. It falls to the quota itself at 1 MiB, long before
/// loops are replayed to fit.
inline ir::Size chunkBytes() {
  const ir::Size quota = ir::Size::symbol(ir::kQuotaSymbol);
  return quota * ir::maximum(ir::floorDiv(quota, 1 << 20), 1);
}

}  // namespace kiln::schedule
