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
#include "codegen_templates/timer.h"
#include "codegen_templates/vector.h"

namespace kn {

template <auto kFunction, class V>
[[gnu::noinline]] static V outOfLine(V x) {
  return kFunction(x);
}

}  // namespace kn

/// Inlining kernels into each other would only lengthen the build.
#define KN_KERNEL [[gnu::noinline]] KN_SHARED
