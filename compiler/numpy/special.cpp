#include "compiler/numpy/special.h"

#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/promotion.h"

namespace kiln::numpy {

Array applyWithOrders(Builder& b, Op op, Arrays arguments) {
  const Kind kind = floatKind(commonKind(b, arguments));
  arguments.insert(arguments.begin(), Array::ofSize(0));
  for (Array& operand : arguments) operand = convert(b, operand, kind);
  return applyConverted(b, op, arguments);
}

Array xlogy(Builder& b, const Array& x, const Array& y) {
  const Array argument = convert(b, y, floatKind(promote(b, x.kind(), y.kind())));
  const Array product = apply(b, Op::GuardedMul, x, apply(b, Op::Log, argument));
  return where(b, isNan(b, argument), argument, product);
}

}  // namespace kiln::numpy
