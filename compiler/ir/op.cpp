#include "compiler/ir/op.h"

#include <iterator>

namespace kiln::ir {
namespace {

using enum OpKind;
using enum Domain;

#define KN_ROW_OF(op, name, function, cost, ...) {Op::op, #name, Elementwise, 1, Floats, cost},

// clang-format off
constexpr OpInfo kOps[] = {
    {Op::Constant, "constant", Source, 0},
    {Op::SizeValue, "sizeValue", Source, 0},
    {Op::Iota, "iota", Source, 0},
    {Op::Undefined, "undefined", Source, 0},
    {Op::Cast, "cast", Elementwise, 1},
    {Op::Neg, "neg", Elementwise, 1, Numbers},
    {Op::Abs, "abs", Elementwise, 1, Numbers},
    {Op::Sign, "sign", Elementwise, 1, Numbers},
    {Op::Floor, "floor", Elementwise, 1, Floats},
    {Op::Ceil, "ceil", Elementwise, 1, Floats},
    {Op::Round, "round", Elementwise, 1, Floats},
    {Op::Sqrt, "sqrt", Elementwise, 1, Floats, 8},
    KN_FUNCTION_TABLE(KN_ROW_OF)
    {Op::Lgamma, "lgamma", Elementwise, 1, Floats, 200},
    {Op::Sigmoid, "sigmoid", Elementwise, 1, Floats, 24},
    {Op::Softplus, "softplus", Elementwise, 1, Floats, 40},
    {Op::SigmoidSlope, "sigmoidSlope", Elementwise, 1, Floats, 24},
    {Op::TanhSlope, "tanhSlope", Elementwise, 1, Floats, 24},
    {Op::Add, "add", Elementwise, 2, Numbers},
    {Op::Sub, "sub", Elementwise, 2, Numbers},
    {Op::Mul, "mul", Elementwise, 2, Numbers},
    {Op::Div, "div", Elementwise, 2, Floats, 6},
    {Op::FloorDiv, "floorDiv", Elementwise, 2, Numbers, 24},
    {Op::Mod, "mod", Elementwise, 2, Numbers, 24},
    {Op::Pow, "pow", Elementwise, 2, Numbers, 80},
    {Op::Arctan2, "arctan2", Elementwise, 2, Floats, 200},
    {Op::Polygamma, "polygamma", Elementwise, 2, Floats, 200},
    {Op::Maximum, "maximum", Elementwise, 2},
    {Op::Minimum, "minimum", Elementwise, 2},
    {Op::GuardedMul, "guardedMul", Elementwise, 2, Floats, 2},
    {Op::GuardedDiv, "guardedDiv", Elementwise, 2, Floats, 7},
    {Op::Fma, "fma", Elementwise, 3, Floats},
    {Op::GuardedFma, "guardedFma", Elementwise, 3, Floats, 2},
    {Op::BitAnd, "bitAnd", Elementwise, 2, Bits},
    {Op::BitOr, "bitOr", Elementwise, 2, Bits},
    {Op::BitXor, "bitXor", Elementwise, 2, Bits},
    {Op::Equal, "equal", Elementwise, 2},
    {Op::NotEqual, "notEqual", Elementwise, 2},
    {Op::Less, "less", Elementwise, 2},
    {Op::LessEqual, "lessEqual", Elementwise, 2},
    {Op::Select, "select", Elementwise, 3},
    {Op::Hash, "hash", Elementwise, 2, Bits, 16},
    {Op::Broadcast, "broadcast", View, 1},
    {Op::Transpose, "transpose", View, 1},
    {Op::Reshape, "reshape", View, 1},
    {Op::Slice, "slice", View, 1},
    {Op::Variable, "variable", Identity, 1},
    {Op::StopGradient, "stopGradient", Identity, 1},
    {Op::Transfer, "transfer", Identity, 1},
    {Op::Pack, "pack", Identity, 1},
    {Op::Concat, "concat", Structured, kVariadic},
    {Op::Update, "update", Structured, 2},
    {Op::Gather, "gather", Structured, kVariadic},
    {Op::Scatter, "scatter", Structured, kVariadic},
    {Op::Reduce, "reduce", Structured, 1},
    {Op::Cumulative, "cumulative", Structured, 1, Numbers},
    {Op::Argsort, "argsort", Structured, 1},
    {Op::Matmul, "matmul", Structured, 2, Numbers},
    {Op::Cholesky, "cholesky", Structured, 1, Floats},
    {Op::SolveTriangular, "solveTriangular", Structured, 2, Floats},
    {Op::Lu, "lu", Structured, 1, Floats},
    {Op::Conv, "conv", Structured, 2, Floats},
    {Op::ConvInputGradient, "convInputGradient", Structured, 2, Floats},
    {Op::ConvFilterGradient, "convFilterGradient", Structured, 2, Floats},
    {Op::WindowArgmax, "windowArgmax", Structured, 1},
    {Op::LogSumExp, "logSumExp", Composite, 1, Floats},
    {Op::Softmax, "softmax", Composite, 1, Floats},
    {Op::LogSoftmax, "logSoftmax", Composite, 1, Floats},
    {Op::Norm, "norm", Composite, 1, Floats},
    {Op::Direction, "direction", Composite, 1, Floats},
    {Op::Solve, "solve", Composite, 2, Floats},
    {Op::Det, "det", Composite, 1, Floats},
    {Op::LogDet, "logDet", Composite, 1, Floats},
    {Op::Cofactors, "cofactors", Composite, kVariadic, Floats},
    {Op::Vjp, "vjp", Composite, kVariadic, Floats},
    {Op::Jvp, "jvp", Composite, 3, Floats},
    {Op::If, "if", Control, 1},
    {Op::Loop, "loop", Control, kVariadic},
    {Op::Tile, "tile", Control, kVariadic},
    {Op::Check, "check", Effect, kVariadic},
    {Op::Require, "require", Effect, 0},
    {Op::CountSteps, "countSteps", Effect, 1},
    {Op::SnapshotDistance, "snapshotDistance", Structured, 2, Bits},
};
// clang-format on

#undef KN_ROW_OF

constexpr bool rowsFollowTheEnum() {
  for (size_t row = 0; row < std::size(kOps); ++row) {
    if (kOps[row].op != static_cast<Op>(row)) return false;
  }
  return std::end(kOps)[-1].op == Op::SnapshotDistance;
}
static_assert(rowsFollowTheEnum());

}  // namespace

const OpInfo& infoOf(Op op) { return kOps[static_cast<int>(op)]; }

}  // namespace kiln::ir
