#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Lets a product read the halves or bytes that an operand is widened from, so that the wide tensor is never
/// stored. It sees through views, and through the scale of a quantized matrix, or its zero point in a product
/// of integers, if that is the same along one of its axes.
///
///     x @ (f32(w) * scale).T   =>   (x @ w.T) * scale
///     (i32(a) - zero) @ i32(b) =>   a @ b - zero * (ones @ b), for bytes
void narrowOperands(ir::Function& function);

}  // namespace kiln::passes
