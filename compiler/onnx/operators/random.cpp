#include "compiler/numpy/random.h"

#include <bit>

#include "compiler/numpy/making.h"
#include "compiler/numpy/promotion.h"
#include "compiler/onnx/operators/table.h"
#include "compiler/onnx/translation.h"

namespace kiln::onnx {
namespace {

/// A node's own seed is mixed with the instance's.
Array keyOf(Call& n) {
  const Array key = n.translation.nextRandomKey();
  if (!n.has("seed")) return key;
  const int64_t seed = n.op() == "Dropout" ? n.integer("seed") : std::bit_cast<int64_t>(n.number("seed"));
  return deriveKey(n.b, key, Array::ofSize(seed));
}

DType drawnIn(DType dtype) { return dtype == DType::F64 ? dtype : DType::F32; }

Tensor drawNormal(Call& n, const Shape& shape, DType dtype) {
  return n(randomNormal(n.b, keyOf(n), shape, dtype)) * n.number("scale", 1) + n.number("mean", 0);
}

Tensor drawUniform(Call& n, const Shape& shape, DType dtype) {
  const double low = n.number("low", 0);
  return n(randomUniform(n.b, keyOf(n), shape, dtype)) * (n.number("high", 1) - low) + low;
}

template <Tensor (*draw)(Call&, const Shape&, DType)>
Results randomOp(Call& n) {
  const bool isLike = n.op().ends_with("Like");
  const DType dtype = n.dtype("dtype", isLike ? n[0].dtype() : DType::F32);
  if (!isFloat(dtype)) throw n.b.error("{} gives floats, not {}", n.op(), nameOf(dtype));
  const Integers sizes = isLike ? Integers() : n.integers("shape");
  return draw(n, isLike ? n[0].shape() : Shape(sizes.begin(), sizes.end()), drawnIn(dtype)).as(dtype);
}

Results bernoulliOp(Call& n) {
  const DType working = drawnIn(n[0].dtype());
  return (n[0].as(working) > randomUniform(n.b, keyOf(n), n[0].shape(), working))
      .as(n.dtype("dtype", n[0].dtype()));
}

Results multinomialOp(Call& n) {
  const Tensor logits = n.withRank(0, 2);
  const Shape shape{logits.extent(0), n.integer("sample_size", 1), logits.extent(1)};
  n.b.requireShape(shape);
  return n(randomCategorical(n.b, keyOf(n), broadcastTo(n.b, logits.withNewAxis(1), shape)))
      .as(n.dtype("dtype", DType::I32));
}

bool isConstantZero(Call& n, const Array& x) {
  const std::optional<ir::Literal> value = n.b.constantOf(x);
  return value && value->floatAt(0) == 0;
}

Results dropoutOp(Call& n) {
  n.ignore({"ratio", "seed", "is_test"});
  const Tensor x = n[0], ratio = n.has(1) ? n[1].reshaped({}) : n(Array::ofFloat(0.5));
  const Tensor trains = n.has(2) ? n[2].reshaped({}) : n(Array::ofBool(false));
  if (isConstantZero(n, trains) || isConstantZero(n, ratio)) {
    const Tensor mask = n(broadcastTo(n.b, Array::ofBool(true), x.shape()));
    return {x, n.opset < 10 ? mask.as(x.dtype()) : mask};
  }
  const Tensor rate = where(trains, ratio, 0).as(x.dtype());
  n.b.check((rate >= 0) & (rate < 1), "the ratio of Dropout must be at least 0 and below 1", {});
  const Tensor isKept = rate <= randomUniform(n.b, keyOf(n), x.shape(), drawnIn(x.dtype()));
  return {where(isKept, x * (1 / (1 - rate)), 0), isKept};
}

}  // namespace

Operators randomOperators() {
  return {
      {"Bernoulli", bernoulliOp},
      {"Dropout", dropoutOp},
      {"Multinomial", multinomialOp},
      {"RandomNormal", randomOp<drawNormal>},
      {"RandomNormalLike", randomOp<drawNormal>},
      {"RandomUniform", randomOp<drawUniform>},
      {"RandomUniformLike", randomOp<drawUniform>},
  };
}

}  // namespace kiln::onnx
