#include "compiler/numpy/making.h"

#include <algorithm>

#include "compiler/numpy/promotion.h"
#include "compiler/numpy/shaping.h"
#include "compiler/onnx/operators/table.h"
#include "compiler/onnx/size_folder.h"

namespace kiln::onnx {
namespace {

Results constantOp(Call& n) {
  if (n.has("value_float")) return Array::ofFloat(n.number("value_float"), {DType::F32});
  if (n.has("value_floats")) return n.table(n.numbers("value_floats"), DType::F32);
  if (n.has("value_int")) return Array::ofSize(n.integer("value_int"));
  if (n.has("value_ints")) return n.table(n.integers("value_ints"));
  if (!n.has("value")) n.refuseUnread();
  return n.constant(n.tensor("value"));
}

Results constantOfShapeOp(Call& n) {
  return full(n.b, n.sizesAt(0),
              n.constant(n.has("value") ? n.tensor("value") : ir::Literal(DType::F32)).reshaped({}));
}

Results shapeOp(Call& n) {
  const Shape shape = n[0].shape();
  const int64_t rank = std::ssize(shape);
  const numpy::Stride kept = resolveSlice(n.b, {n.integer("start", 0), n.integer("end", rank)}, rank);
  Arrays sizes;
  for (int i = 0; i < kept.length.constantTerm(); ++i)
    sizes.push_back(Array::ofSize(shape[kept.start.constantTerm() + i]));
  return sizes.empty() ? n.table(Integers()) : stack(n.b, sizes, 0);
}

Results rangeOp(Call& n) {
  n.ignore({"stash_type"});
  const Tensor start = n[0].reshaped({}), stop = n[1].reshaped({}), step = n[2].reshaped({});
  const bool isWhole = foldSizes(n.b, start) && foldSizes(n.b, stop) && foldSizes(n.b, step);
  if (isWhole || !isFloat(start.dtype()))
    return n(arange(n.b, numpy::Range{n.sizeAt(0), n.sizeAt(1), n.sizeAt(2)})).as(start.dtype());
  const double stride = n.numberAt(2);
  if (stride == 0) throw n.b.error("a range cannot have the step 0");
  // Counted in the inputs' own precision, 0 to 0.3 by 0.1 has three elements.
  const Tensor steps = stride > 0 ? (stop - start) / step : (start - stop) / -step;
  const std::optional<Shape> count = foldSizes(n.b, map(Op::Maximum, map(Op::Ceil, steps), 0).as(DType::I64));
  if (!count)
    throw n.b.error("the length of this Range must be known while compiling, from constants and dims");
  return (n(numpy::positions(n.b, *count, 0)) * stride + start.as(DType::F64)).as(start.dtype());
}

Results eyeLikeOp(Call& n) {
  const Tensor x = n.withRank(0, 2);
  return equal(x.positions(1) - x.positions(0), n.integer("k", 0)).as(n.dtype("dtype", x.dtype()));
}

Results oneHotOp(Call& n) {
  const Size depth = n.sizeAt(1);
  const Tensor indices = n[0].as(DType::I64), values = n[2].reshaped({2});
  const Tensor counted = n.opset < 11 ? indices : where(indices < 0, indices + depth, indices);
  const Tensor isHot = n(oneHot(n.b, counted, depth, numpy::kBool));
  return where(isHot.withAxisMoved(-1, n.axis(-1, isHot.rank())), values.at(1), values.at(0));
}

Results triluOp(Call& n) {
  const Tensor x = n.withLeastRank(0, 2);
  // A diagonal far outside the matrix would overflow when a position is added.
  const Array k =
      n.has(1) ? clamp(n[1].reshaped({}).as(DType::I64), -x.extent(-2), x.extent(-1)) : Array::ofSize(0);
  return triangle(n.b, x, n.flag("upper", true) ? ir::Triangle::Upper : ir::Triangle::Lower, k);
}

}  // namespace

Operators makingOperators() {
  return {
      {"Constant", constantOp},
      {"ConstantOfShape", constantOfShapeOp, {0}},
      {"EyeLike", eyeLikeOp},
      {"OneHot", oneHotOp, {1}},
      {"Range", rangeOp, {0, 1, 2}},
      {"Shape", shapeOp},
      {"Size", [](Call& n) -> Results { return Array::ofSize(elementCount(n[0].shape())); }},
      {"Trilu", triluOp},
  };
}

}  // namespace kiln::onnx
