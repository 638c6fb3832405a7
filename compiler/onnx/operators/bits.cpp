#include "compiler/numpy/making.h"
#include "compiler/onnx/operators/table.h"

namespace kiln::onnx {
namespace {

/// 2 to each of some powers from 0 to 63. The last wraps round.
Tensor powerOfTwo(Call& n, const Tensor& exponent) {
  constexpr int kBits = 64;
  Integers powers;
  for (int i = 0; i < kBits; ++i) powers.push_back(static_cast<int64_t>(uint64_t{1} << i));
  return n.table(powers).at(exponent.withBounds(numpy::Bounds{0, kBits - 1}));
}

/// A shift by a negative count, or by the width or more, leaves only copies of the sign.
Results bitShiftOp(Call& n) {
  const std::vector<Tensor> operands = n.broadcastInputs(2);
  const DType dtype = operands[0].dtype();
  if (!isInteger(dtype)) throw n.b.error("BitShift takes integers, not {}", operands[0].str());
  const Tensor x = operands[0].as(DType::I64), count = operands[1].as(DType::I64);
  const Tensor isWithin = (count >= 0) & (count < 8 * static_cast<int>(bytesOf(dtype)));
  if (!n.has("direction")) throw n.b.error("BitShift lacks its attribute `direction`");
  if (n.choice("direction", {"LEFT", "RIGHT"}) == "LEFT")
    return where(isWithin, x * powerOfTwo(n, clamp(count, 0, 63)), 0).as(dtype);
  const Tensor shifted = map(Op::FloorDiv, x, powerOfTwo(n, clamp(count, 0, 62)));
  return where(isWithin & (count < 63), shifted, where(x < 0, -1, 0)).as(dtype);
}

/// The IR cannot reinterpret a float.
Results bitCastOp(Call& n) {
  const DType from = n[0].dtype(), to = n.toDType(n.integer("to"));
  if (from != to && (isFloat(from) || isFloat(to) || bytesOf(from) != bytesOf(to)))
    throw n.b.error("Kiln has BitCast only between bools and integers of one width");
  return n[0].as(to);
}

}  // namespace

Operators bitOperators() { return {{"BitCast", bitCastOp}, {"BitShift", bitShiftOp}}; }

}  // namespace kiln::onnx
