#pragma once

#include <vector>

#include "compiler/schedule/lowering/carry_rings.h"
#include "compiler/schedule/lowering/storage.h"

namespace kiln::schedule {

/// Emits a region whose parameters have their storage, leaving each result at its destination.
void lowerRegion(Emitter& emitter, const ir::Region& region, const std::vector<Destination>& destinations,
                 CarryRings* rings = nullptr);

}  // namespace kiln::schedule
