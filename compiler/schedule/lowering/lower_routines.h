#pragma once

#include "compiler/schedule/lowering/storage.h"

namespace kiln::schedule {

/// For an operation that is a function of `codegen_templates`.
void lowerRoutine(Emitter& emitter, Storage& storage, const ir::Node& node);

/// The operation, and the user's name for what it makes.
std::string kernelNameOf(const ir::Node& node);
/// Of a node that reads its operands and writes its result once.
Work routineWork(const ir::Node& node, const ir::Size& flops);
Work productWork(const ir::Node& product);
/// As a `kn::Guards`.
Expr spellGuards(ir::Guards guards);

}  // namespace kiln::schedule
