#pragma once

#include "compiler/schedule/lowering/storage.h"

/// The steps that have regions.
namespace kiln::schedule {

void lowerIf(Emitter& emitter, Storage& storage, const ir::Node& node);
void lowerLoop(Emitter& emitter, Storage& storage, const ir::Node& node);
void lowerTile(Emitter& emitter, Storage& storage, const ir::Node& node);

}  // namespace kiln::schedule
