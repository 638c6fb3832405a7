#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "codegen_templates/common/function_table.h"

namespace kiln::ir {

/// The primitives. ops.def describes each.
enum class Op : uint8_t {
#define KN_OP(op, ...) op,
#include "compiler/ir/ops.def"
};

enum class OpKind : uint8_t {
  Source,
  Elementwise,
  View,
  Identity,
  Structured,
  Composite,
  Request,
  Control,
  Effect
};

/// Which dtypes an operation takes.
enum class Domain : uint8_t { Any, Numbers, Floats, Bits };

/// What an operation's work grows with.
enum class WorkRule : uint8_t {
  Nothing,
  Result,   // The elements of its result,
  Operand,  // of its first operand,
  Part,     // or of the part that it writes.
  Volume,   // That of its signature.
  Taps,     // The products of a convolution.
  Regions,
};

/// How the axes of an operation's operands and results correspond; see axis_rules.h.
enum class AxisRule : uint8_t {
  Opaque,     // In no way that is known.
  Pointwise,  // One to one.
  OtherAxes,  // One to one, except for those that it works along.
  Window,     // One to one, where its window spans them.
  Broadcast,
  Transpose,
  Reshape,
  Gather,
  Scatter,
  Reduction,
  Matrices,  // As its signature says.
  Images,    // Only along the batch axis, and its rank is fixed.
};

/// How an operation becomes code.
enum class Lowering : uint8_t {
  Rewritten,  // A pass replaces it before scheduling.
  Inline,     // It needs no step of its own.
  Fused,      // It is part of a sweep.
  Reshape,
  Concat,
  Write,
  Routine,  // By a row of each target's table.
  Control,
};

/// One row of ops.def.
struct OpInfo {
  Op op;
  std::string name;  // For an elementwise operation or a routine, also its function in `codegen_templates`.
  OpKind kind;
  int arity;  // kVariadic, or the number of operands.
  Domain domain;
  int cost;  // Roughly in additions.
  WorkRule work;
  AxisRule axes;
  Lowering lowering;
  bool isLinear;  // Its derivative is itself, on the tangents of all its float operands.
};

inline constexpr int kVariadic = -1;

std::span<const OpInfo> allOps();
inline const OpInfo& infoOf(Op op) { return allOps()[static_cast<int>(op)]; }
inline OpKind kindOf(Op op) { return infoOf(op).kind; }
inline bool isComparison(Op op) { return op >= Op::Equal && op <= Op::LessEqual; }

}  // namespace kiln::ir
