#pragma once

#include "compiler/schedule/lowering/storage.h"
#include "compiler/support/diagnostic.h"

/// Calls of the functions in `codegen_templates`, as far as they are the same on every target.
namespace kiln::schedule {

/// A target adds the first argument, which says who runs it, and may add scratch as the last.
struct RoutineCall {
  std::string function;
  std::vector<Expr> arguments;
  ir::Size flops;
};

/// Brings a node's operands into memory, and finds places for its results.
using MakeCall = RoutineCall (*)(Emitter& emitter, Storage& storage, const ir::Node& node);

RoutineCall cumulativeCall(Emitter& emitter, Storage& storage, const ir::Node& node);
/// For `Argsort` and `Sort`.
RoutineCall sortCall(Emitter& emitter, Storage& storage, const ir::Node& node);
RoutineCall argTopKCall(Emitter& emitter, Storage& storage, const ir::Node& node);
/// `name(batch, sizes…, operands…, results…)`, with one size for each letter of the signature's operands. An
/// operation with a `Triangle` says after the sizes whether that is the lower one.
RoutineCall matrixCall(Emitter& emitter, Storage& storage, const ir::Node& node);
RoutineCall solveTriangularCall(Emitter& emitter, Storage& storage, const ir::Node& node);
/// For `WindowArgmax` and `WindowMax`.
RoutineCall windowArgmaxCall(Emitter& emitter, Storage& storage, const ir::Node& node);

Expr denseInput(Emitter& emitter, ir::Value* operand);
Expr denseOutput(Storage& storage, const ir::Value* result);
/// As a `kn::WindowGeometry`, for an input `x` and an output `y`.
Expr spellGeometry(const ir::Convolution& form, const ir::Shape& x, const ir::Shape& y);
/// As a `kn::Guards`.
Expr spellGuards(ir::Guards guards);

/// The product of all but the last `rank` sizes.
ir::Size leadingCount(const ir::Value* value, int rank);

/// The operation, and the user's name for what it makes.
std::string kernelNameOf(const ir::Node& node);
/// Of a node that reads its operands and writes its result once.
Work routineWork(const ir::Node& node, const ir::Size& flops);
Work productWork(const ir::Node& product);

/// The row for a node in a target's table.
template <class Row, size_t kRows>
const Row& rowFor(const Row (&table)[kRows], const ir::Node& node) {
  for (const Row& row : table)
    if (row.op == node.op) return row;
  throw InternalError("this target has no routine for `{}`", ir::infoOf(node.op).name);
}

}  // namespace kiln::schedule
