#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Lets each reader of a widened tensor widen the elements that it reads, in its own kernel. The wide tensor
/// would be stored, at up to eight times the size of its source. Light arithmetic after the cast goes along.
///
///     x = f32(images) / 255;  mean(x), max(x)   =>   mean(f32(images) / 255), max(f32(images) / 255)
///     (f32(table) * scale)[ids]                 =>   f32(table[ids]) * scale
///
/// It runs before tiling, so that no tile hands on a wide tensor, and again after the last simplification,
/// which merges the copies that are left in one region.
void widenAtReaders(ir::Function& function);

}  // namespace kiln::passes
