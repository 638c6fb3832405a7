#include "compiler/frontend/evaluator/initializers.h"

#include <algorithm>
#include <cmath>

#include "compiler/frontend/evaluator/expressions.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/ir/walk.h"
#include "compiler/numpy/promotion.h"

namespace kiln::frontend {
namespace {

using Filling = ir::Initializer::Kind;

struct Fans {
  double in = 1;
  double out = 1;
};

/// A matrix is [in, out], a filter [out, in, kernel…], and a vector has one output.
Fans fansOf(const ir::Shape& shape) {
  const auto sizeAt = [&](size_t axis) {
    return axis < shape.size() ? std::max(static_cast<double>(shape[axis].constantTerm()), 1.0) : 1.0;
  };
  if (shape.size() <= 2) return {sizeAt(0), sizeAt(1)};
  double window = 1;
  for (size_t axis = 2; axis < shape.size(); ++axis) window *= sizeAt(axis);
  return {sizeAt(1) * window, sizeAt(0) * window};
}

ir::Initializer drawnFrom(const Distribution& distribution, const ir::Shape& shape) {
  const Fans fans = fansOf(shape);
  const double glorotLimit = std::sqrt(6 / (fans.in + fans.out));
  switch (distribution.kind) {
    case Distribution::Kind::Normal:
      return {Filling::Normal, ir::Literal(), distribution.offset, distribution.scale};
    case Distribution::Kind::Uniform:
      return {Filling::Uniform, ir::Literal(), distribution.offset, distribution.scale};
    case Distribution::Kind::Glorot: return {Filling::Uniform, ir::Literal(), -glorotLimit, 2 * glorotLimit};
    case Distribution::Kind::He: return {Filling::Normal, ir::Literal(), 0, std::sqrt(2 / fans.in)};
  }
  throw InternalError("unknown distribution");
}

/// The shortest block that gives the whole tensor when repeated, so that a large one is never computed here.
ir::Literal patternOf(numpy::Builder& b, const Value& value, const ir::Type& type) {
  Array x = toArray(b, value, "an initial value");
  broadcastTo(b, x, type.shape);
  if (const ir::Literal* uniform = x.value() ? ir::uniformConstant(x.value()) : nullptr)
    x = Array::ofScalar(*uniform, x.weak());
  x = convertToStore(b, x, {type.dtype}, "this tensor");
  ir::Shape block = x.shape();
  std::copy(type.shape.end() - x.rank(), type.shape.end(), block.begin());
  if (std::optional<ir::Literal> pattern = b.constantOf(broadcastTo(b, x, block))) return *pattern;
  throw b
      .error("an initial value must be a constant, made without loops, of at most {} elements",
             numpy::ConstantFolder::kMaxElements)
      .note({}, "none of its products or factorizations may take more than {} multiplications",
            numpy::ConstantFolder::kMaxMultiplications)
      .note({}, "it may also be `normal()`, `uniform(low, high)`, `glorot()` or `he()`");
}

}  // namespace

ir::Initializer evaluateInitializer(Context& c, const ast::ExpressionPtr& initial, const ir::Type& type) {
  if (!initial) return {Filling::Repeat, ir::Literal(type.dtype)};
  const Value value = evaluate(c, *initial);
  const Setting<Span> here = c.at(initial->span);
  const auto* distribution = value.as<Distribution>();
  if (!distribution) return {Filling::Repeat, patternOf(c.b, value, type)};
  if (!isFloat(type.dtype))
    throw c.b.error("a random initial value is a float, but this tensor is {}", type.str());
  return drawnFrom(*distribution, type.shape);
}

}  // namespace kiln::frontend
