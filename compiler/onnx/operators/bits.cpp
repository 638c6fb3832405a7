#include <algorithm>
#include <bit>

#include "compiler/numpy/making.h"
#include "compiler/onnx/operators/shaping.h"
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

/// How `Pack` lays codes out: each group is the digits of one number, and the numbers' bits follow each
/// other.
struct Packing {
  int64_t radix;
  Integers weights{1};  // Of the digits.
  int width;

  explicit Packing(Call& n) {
    constexpr int64_t kMaxRadix = 256;
    const int64_t digits = n.has("bits") ? 1 : n.integer("group_size");
    radix = n.has("bits") ? int64_t{1} << std::clamp<int64_t>(n.integer("bits"), 0, 9) : n.integer("radix");
    if (radix < 2 || radix > kMaxRadix || digits < 1)
      throw n.b.error("a code has from 2 to {} values, and a group has at least one", kMaxRadix);
    for (int64_t i = 0; i < digits; ++i) {
      if (weights.back() > INT64_MAX / radix)
        throw n.b.error("a group of {} codes does not fit 63 bits", digits);
      weights.push_back(weights.back() * radix);
    }
    width = std::bit_width(static_cast<uint64_t>(weights.back() - 1));
    weights.pop_back();
  }
};

/// Cuts the bits of the numbers along the last axis, which have `from` each, into `count` numbers of `to`
/// bits.
Tensor regrouped(Call& n, const Tensor& numbers, int from, int to, const Size& count) {
  const Tensor bit = n(numpy::positions(n.b, {to}, 0)),
               place = n(numpy::positions(n.b, {count, 1}, 0)) * to + bit;
  Paddings widths(numbers.rank());
  widths.back().after = ceilDiv(count * to, from) - numbers.extent(-1);
  const Tensor source = padOrCrop(numbers, widths, 0).at(map(Op::FloorDiv, place, from), -1);
  const Tensor bits = map(Op::FloorDiv, source, powerOfTwo(n, map(Op::Mod, place, from))) & 1;
  return sumOver(bits * powerOfTwo(n, bit), {numbers.rank()}).at(0, -1);
}

Results packOp(Call& n) {
  const Packing packing(n);
  if (n.dtype("output_type", DType::U8) != DType::U8) throw n.b.error("Kiln packs only into uint8");
  const int axis = n.axis(-1, n[0].rank());
  const Tensor codes = n[0].as(DType::I64).withAxisMoved(axis, -1);
  const Size digits = std::ssize(packing.weights), groups = ceilDiv(codes.extent(-1), digits);
  Paddings widths(codes.rank());
  widths.back().after = groups * digits - codes.extent(-1);
  Shape grouped = codes.shape();
  grouped.back() = groups, grouped.push_back(digits);
  const Tensor numbers =
      sumOver(padOrCrop(codes, widths, 0).reshaped(grouped) * n.table(packing.weights), {codes.rank()})
          .at(0, -1);
  return regrouped(n, numbers, packing.width, 8, ceilDiv(groups * packing.width, 8))
      .as(DType::U8)
      .withAxisMoved(-1, axis);
}

Results unpackOp(Call& n) {
  const Packing packing(n);
  const int axis = n.axis(-1, n[0].rank());
  const Size count = n.sizeAt(1), digits = std::ssize(packing.weights), groups = ceilDiv(count, digits);
  n.b.requireShape({count});
  if (n[0].dtype() != DType::U8) throw n.b.error("Kiln unpacks only uint8, not {}", n[0].str());
  const Tensor bytes = n[0].as(DType::I64).withAxisMoved(axis, -1);
  Shape shape = bytes.shape();
  shape.back() = ceilDiv(groups * packing.width, 8);
  const Tensor numbers = regrouped(n, bytes.fitted(shape), 8, packing.width, groups).withNewAxis(-1);
  const Tensor codes = map(Op::Mod, map(Op::FloorDiv, numbers, n.table(packing.weights)), packing.radix);
  shape.back() = groups * digits;
  return codes.reshaped(shape).part(-1, 0, count).as(DType::U8).withAxisMoved(-1, axis);
}

/// The IR cannot reinterpret a float.
Results bitCastOp(Call& n) {
  const DType from = n[0].dtype(), to = n.toDType(n.integer("to"));
  if (from != to && (isFloat(from) || isFloat(to) || bytesOf(from) != bytesOf(to)))
    throw n.b.error("Kiln has BitCast only between bools and integers of one width");
  return n[0].as(to);
}

}  // namespace

Operators bitOperators() {
  return {{"BitCast", bitCastOp}, {"BitShift", bitShiftOp}, {"Pack", packOp}, {"Unpack", unpackOp, {1}}};
}

}  // namespace kiln::onnx
