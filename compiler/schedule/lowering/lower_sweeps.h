#pragma once

#include "compiler/schedule/lowering/storage.h"

/// The steps that become sweeps.
namespace kiln::schedule {

void lowerFusedSweep(Emitter& emitter, Storage& storage, const Step& step);
/// One that merges axes: free if the strides allow it, and otherwise a copy.
void lowerReshape(Emitter& emitter, Storage& storage, const ir::Node& node);
void lowerConcat(Emitter& emitter, Storage& storage, const ir::Node& node);
/// An `Update` or a `Scatter`, in place where the old tensor is not needed again.
void lowerWrite(Emitter& emitter, Storage& storage, const ir::Node& node);

}  // namespace kiln::schedule
