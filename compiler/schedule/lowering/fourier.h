#pragma once

#include "codegen_templates/common/fourier_plan.h"
#include "compiler/schedule/lowering/routines.h"
#include "compiler/support/target.h"

/// The calls and the sizes of Fourier transforms and their `Twiddles`.
namespace kiln::schedule {

RoutineCall transformCall(Emitter& emitter, Storage& storage, const ir::Node& node);
RoutineCall twiddlesCall(Emitter& emitter, Storage& storage, const ir::Node& node);

/// The table that a transform needs.
ir::TwiddleTable twiddlesFor(const ir::Node& transform, const Target& target);

/// These take either kind of node. A table is made with the memory for one line.
kn::fourier::Plan<ir::Size> fourierPlan(const ir::Node& node, TargetKind target,
                                        const kn::Thresholds& thresholds);
ir::Size transformedLines(const ir::Node& node);

ir::Size transformFlops(const ir::Node& node);

}  // namespace kiln::schedule
