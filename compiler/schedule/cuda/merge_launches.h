#pragma once

#include "compiler/schedule/loop_ir/program.h"

namespace kiln::schedule {

/// Lets the kernels of an entry share launches. The last few are held back, and each new one joins the
/// earliest that its dependences allow. The host's other statements go ahead of those that they do not depend
/// on.
///
///     gemm(dx); guard(dx);                  gemm(dx);
///     gemm(dw); guard(dw);           →      gemm(dw);
///     partials(dx); combine();              launch(guard(dx) | guard(dw));
///                                           launch(partials(dx), then combine());
///
/// Nothing moves if that would take much more of the workspace. Nothing crosses the place before the
/// statement `fence`, and its new number is returned.
size_t mergeLaunches(Entry& entry, size_t fence);

}  // namespace kiln::schedule
