#pragma once

#include "compiler/schedule/storage.h"

namespace kiln::schedule {

/// Lowers a node to a call of a hand-tuned routine of `codegen_templates`.
void lowerRoutine(Emitter& emitter, Storage& storage, const ir::Node& node);

}  // namespace kiln::schedule
