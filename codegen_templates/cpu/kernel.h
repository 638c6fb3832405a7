#pragma once

// Everything that a model's kernels use.

#include "codegen_templates/common/checkpoint_schedule.h"
#include "codegen_templates/cpu/frame.h"
#include "codegen_templates/cpu/math.h"
#include "codegen_templates/cpu/routines/banded.h"
#include "codegen_templates/cpu/routines/conv.h"
#include "codegen_templates/cpu/routines/cumulative.h"
#include "codegen_templates/cpu/routines/fourier.h"
#include "codegen_templates/cpu/routines/linalg.h"
#include "codegen_templates/cpu/routines/matmul.h"
#include "codegen_templates/cpu/routines/orthogonal.h"
#include "codegen_templates/cpu/routines/pool.h"
#include "codegen_templates/cpu/routines/sort.h"
#include "codegen_templates/cpu/routines/transposition.h"
#include "codegen_templates/cpu/script.h"
#include "codegen_templates/cpu/stopwatch.h"
#include "codegen_templates/cpu/streaming.h"
#include "codegen_templates/cpu/vector.h"

namespace kn {

/// On a CPU, a kernel has finished when it returns.
using Timer = Stopwatch;

/// From here on, a failed call puts back the rows that the log names.
KN_INLINE void openUndoLog(const Frame& frame, int tensor, const i64* rows, const void* saved, i64 slots,
                           i64 rowBytes) {
  frame.call.undoLogs->add({tensor, rows, static_cast<const u8*>(saved), slots, rowBytes});
}

/// Whether the call has come through, so that the state may be written.
KN_INLINE bool mayCommit(const Frame& frame) { return frame.call.commit(); }

}  // namespace kn
