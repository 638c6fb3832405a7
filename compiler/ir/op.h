#pragma once

#include <cstdint>
#include <string_view>

#include "codegen_templates/common/function_table.h"

namespace kiln::ir {

#define KN_OP_OF(op, ...) op,

/// The primitives. All but the effects are pure and total, given the `Require`s of their regions.
/// A name after a colon is the operation's attribute, from attributes.h.
enum class Op : uint8_t {
  Constant,   // (): Literal
  SizeValue,  // () -> i64: Size
  Iota,       // () -> i64, each element's position along one axis: IotaAxis
  Undefined,  // () -> a scalar that may hold anything, so a view of it needs no filling: DType

  // Elementwise: all operands have the result's shape.
  Cast,  // : DType
  Neg,
  Abs,
  Sign,
  Floor,
  Ceil,
  Round,
  Sqrt,
  KN_FUNCTION_TABLE(KN_OP_OF)  // Exp, Log, Sin and their like.
  Lgamma,
  Sigmoid,
  Softplus,
  SigmoidSlope,  // The derivative, which the result no longer tells once it has saturated.
  TanhSlope,
  Add,
  Sub,
  Mul,
  Div,
  FloorDiv,
  Mod,
  Pow,
  Arctan2,
  Polygamma,   // (n, x), where n holds a whole number and has no derivative; n = 0 is digamma
  Maximum,     // NaN wins
  Minimum,     // NaN wins
  GuardedMul,  // (a, b): 0 where a is 0, else a * b
  GuardedDiv,  // (a, b): 0 where a is 0, else a / b
  Fma,         // (a, b, c): a * b + c, rounded once where the target can
  GuardedFma,  // (a, b, c): c where a is 0, else as `Fma`
  BitAnd,
  BitOr,
  BitXor,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Select,  // (condition, then, otherwise)
  Hash,    // (key, counter) -> i64 random bits

  // Views rearrange elements and cost nothing by themselves.
  Broadcast,  // : Broadcasting
  Transpose,  // : Axes, the operand's axis for each of the result's
  Reshape,    // : Shape
  Slice,      // : Window

  // Identities.
  Variable,      // A new variable to differentiate by.
  StopGradient,  // Its derivative is zero.
  Transfer,      // A copy to the node's device.
  Pack,          // A matrix laid out to be the right operand of many `Matmul`s, which alone may read it.

  Concat,  // (parts…): Along
  Update,  // (x, part) -> x with a window set or added to: WindowWrite
  Gather,  // (x, indices…): k i64 indices of one shape S pick along x's first k axes, giving S + x.shape[k:].
           // An index outside [0, size) reads zero.
  Scatter,  // (x, parts, indices…) -> x with what `Gather` would read set or added to, in row-major order of
            // S. An index outside [0, size) writes nothing: Write

  Reduce,      // Drops the axes and keeps the dtype. Nothing reduces to the combiner's identity: Reduction
  Cumulative,  // An inclusive running sum or product: Accumulation
  Argsort,     // -> i64, along the last axis, stable, NaN last

  // These are batched over equal leading axes.
  Matmul,           // (a[m, k], b[k, n]); any dtype but bool: Guards, or nothing
  Cholesky,         // (a[n, n]) reads the lower triangle; the result is zero above the diagonal
  SolveTriangular,  // (a[n, n], b[n, k]) reads one triangle: Triangle
  Lu,               // (a[n, n]) -> factors[n, n], i64 rows[n], sign; a[rows] = L U, L with a unit diagonal.
                    // It has no derivative: it is what `Solve`, `Det` and `LogDet` decompose into.

  // On [batch, channel, space…], with filters [out, in / groups, kernel…]: Convolution
  Conv,                // (x, filter) -> y
  ConvInputGradient,   // (dy, filter) -> dx
  ConvFilterGradient,  // (x, dy) -> dfilter
  WindowArgmax,        // (x) -> i64, the flat place in x's space axes of each window's first maximum

  // Composites have stable derivatives of their own, and are decomposed after differentiation.
  LogSumExp,   // Drops the axes: Axes
  Softmax,     // : Axes
  LogSoftmax,  // : Axes
  Norm,        // Euclidean; drops the axes: Axes
  Direction,   // x over its norm, or zero if that is zero: Axes
  Solve,       // (a[n, n], b[n, k])
  Det,         // (a[n, n])
  LogDet,      // (a[n, n]), of the absolute value
  Cofactors,   // (a[n, n], directions[n, n]…): the gradient of `Det`, differentiated along each direction

  // Requests that differentiation replaces.
  Vjp,  // (y, cotangent, xs…) -> one result for each x
  Jvp,  // (y, x, tangent) -> like y

  // Operations with regions; see control_flow.h.
  If,
  Loop,
  Tile,

  // Effects have no results, are never removed while they could matter, and stay in their branch or loop.
  Check,    // (condition, details…): a false bool scalar fails the call, which may first run on: Message
  Require,  // (): a negative size fails the call on entering the region, before any of it runs: Requirement
  CountSteps,  // (i64 steps) adds to the forward steps counted for one of `Function::tapes`: TapeId

  SnapshotDistance,  // (segments, slots) -> i64: how far a binomial schedule advances before its next
                     // snapshot
};

#undef KN_OP_OF

enum class OpKind : uint8_t { Source, Elementwise, View, Identity, Structured, Composite, Control, Effect };

/// Which dtypes an operation takes.
enum class Domain : uint8_t { Any, Numbers, Floats, Bits };

struct OpInfo {
  Op op;
  std::string_view name;  // For an elementwise operation, also its function in `codegen_templates`.
  OpKind kind;
  int arity;  // kVariadic, or the number of operands.
  Domain domain = Domain::Any;
  int cost = 1;  // Of an elementwise operation, roughly in additions.
};

inline constexpr int kVariadic = -1;

const OpInfo& infoOf(Op op);
inline OpKind kindOf(Op op) { return infoOf(op).kind; }
inline bool isComparison(Op op) { return op >= Op::Equal && op <= Op::LessEqual; }

}  // namespace kiln::ir
