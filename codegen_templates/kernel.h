#pragma once

// Everything that a model's kernels use.

#include "codegen_templates/checkpoint_schedule.h"
#include "codegen_templates/conv.h"
#include "codegen_templates/cumulative.h"
#include "codegen_templates/frame.h"
#include "codegen_templates/linalg.h"
#include "codegen_templates/math.h"
#include "codegen_templates/matmul.h"
#include "codegen_templates/pool.h"
#include "codegen_templates/sort.h"
#include "codegen_templates/stopwatch.h"
#include "codegen_templates/vector.h"

namespace kn {

/// On a CPU, a kernel has finished when it returns.
using Timer = Stopwatch;

/// Whether the call has come through, so that the state may be written.
KN_INLINE bool mayCommit(const Frame& frame) { return frame.call.commit(); }

}  // namespace kn
