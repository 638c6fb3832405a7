#include "compiler/numpy/promotion.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/walk.h"
#include "compiler/numpy/integers.h"
#include "compiler/numpy/sizes.h"

namespace kiln::numpy {
namespace {

/// Whether converting the number to that dtype is known not to wrap it.
bool survives(const Size& number, DType dtype) {
  if (!isInteger(dtype) || holdsExactly(dtype, DType::I64)) return true;
  const std::optional<int64_t> known = number.asConstant();
  return known && ir::Literal::ofInteger(dtype, *known).integerAt(0) == *known;
}

/// Refuses a weak constant, alone or in a list, that is finite only as an f64.
void refuseOverflow(const Builder& b, const Array& x, DType dtype) {
  const bool isWritten = !x.value() || ir::behindViews(x.value())->producerIf(Op::Constant);
  if (!x.weak() || !isWritten || (!x.value() && !x.literal())) return;
  const ir::Literal numbers =
      x.value() ? ir::behindViews(x.value())->producer->get<ir::Literal>() : *x.literal();
  for (int64_t i = 0; i < numbers.size(); ++i) {
    const double number = numbers.floatAt(i);
    if (std::isfinite(number) && std::isinf(ir::Literal::ofFloat(dtype, number).floatAt(0)))
      throw b.error("{} does not fit {}: compute in {}, or write `inf`", number, nameOf(dtype),
                    isHalf(dtype) ? "f32" : "f64");
  }
}

}  // namespace

Kind promote(const Builder& b, Kind first, Kind second) {
  if (first.weak == second.weak) {
    if (isWider(first.dtype, second.dtype)) std::swap(first, second);
    if (isFloat(first.dtype) && first != second && workingKind(first) != second)
      throw b.error("{} and {} do not mix: cast one side, with `f64(x)` or `f32(x)`", nameOf(first.dtype),
                    nameOf(second.dtype));
    // Neither of i8 and u8 holds the other.
    return isFloat(second.dtype) || holdsExactly(second.dtype, first.dtype) ? second : Kind{DType::I32};
  }
  const Kind weak = first.weak ? first : second, strong = first.weak ? second : first;
  const bool strongCanHold = isFloat(weak.dtype) ? isFloat(strong.dtype) : strong.dtype != DType::Bool;
  return strongCanHold ? strong : weak;
}

bool widensTo(DType from, DType to) { return !isFloat(from) && (isFloat(to) || holdsExactly(to, from)); }

Kind commonKind(const Builder& b, const Arrays& arrays) {
  Kind kind = arrays.front().kind();
  for (const Array& x : arrays) kind = promote(b, kind, x.kind());
  return kind;
}

bool canTake(const Array& x, DType dtype) {
  if (!x.weak()) return false;
  const std::optional<Bounds> bounds = x.bounds();
  if (dtype == DType::Bool)
    return bounds && provablyAtMost(0, bounds->low) && provablyAtMost(bounds->high, 1);
  return isFloat(dtype) || !isFloat(x.dtype()) || bounds;
}

bool suits(const Array& x, DType dtype) {
  return x.dtype() == dtype || computedIn(x.dtype()) == dtype || canTake(x, dtype);
}

Array cast(Builder& b, const Array& x, Kind kind) {
  if (x.kind() == kind) return x;
  if (x.isBeyondI64() && isInteger(kind.dtype))
    return cast(b, Array::ofSize(static_cast<int64_t>(*x.exactInteger())), kind);
  if (const std::optional<ir::Literal> literal = x.literal()) {
    ir::Literal result(kind.dtype);
    isFloat(x.dtype()) ? result.setFloat(0, literal->floatAt(0))
                       : result.setInteger(0, literal->integerAt(0));
    return Array::ofScalar(result, kind.weak);
  }
  if (x.size() && kind.dtype == DType::I64) return Array::ofSize(*x.size(), kind);
  const bool keepsValues = kind.dtype == DType::I64 || kind.dtype == DType::F64;
  ir::Value* value =
      x.size() && isFloat(kind.dtype) ? sizeAsFloat(b, *x.size(), kind.dtype) : b.cast(b.emit(x), kind.dtype);
  return Array(value, kind.weak).withBounds(keepsValues ? x.bounds() : std::nullopt);
}

Array convert(Builder& b, const Array& x, Kind kind) {
  if (const std::optional<Bounds> bounds = x.bounds(); x.weak() && bounds && bounds->ofLiterals)
    for (const Size& end : {bounds->low, bounds->high})
      if (!survives(end, kind.dtype)) throw b.error("{} does not fit {}", end.str(), nameOf(kind.dtype));
  if (isSingle(kind.dtype)) refuseOverflow(b, x, kind.dtype);
  return cast(b, x, kind);
}

bool mayWrap(const Array& x, DType dtype) {
  const Bounds bounds = x.bounds().value_or(Bounds{INT64_MIN, INT64_MAX});
  return x.weak() && !bounds.ofLiterals && !(survives(bounds.low, dtype) && survives(bounds.high, dtype));
}

Array convertToStore(Builder& b, const Array& x, Kind kind, std::string_view destination) {
  if (!suits(x, kind.dtype) && !widensTo(x.dtype(), kind.dtype))
    throw b.error("{0} holds {1}, but this value is {2}: cast it with `{1}(x)`", destination,
                  nameOf(kind.dtype), nameOf(x.dtype()));
  return convert(b, x, kind);
}

std::optional<Size> commonSize(const Builder& b, const Size& first, const Size& second) {
  if (std::optional<Size> common = commonSize(first, second)) return common;
  if (!b.equatesSizes || (first - second).isConstant()) return std::nullopt;
  return second.isConstant() || (!isPolynomial(first) && isPolynomial(second)) ? second : first;
}

std::optional<Shape> commonShape(const Builder& b, const Shape& first, const Shape& second) {
  if (first.size() != second.size()) return std::nullopt;
  Shape shape;
  for (size_t axis = 0; axis < first.size(); ++axis) {
    std::optional<Size> size = commonSize(b, first[axis], second[axis]);
    if (!size) return std::nullopt;
    shape.push_back(std::move(*size));
  }
  return shape;
}

Array fit(Builder& b, const Array& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Size &own = x.shape()[axis], &wanted = shape[axis];
    b.requireEqual(own, wanted, "the sizes {} and {} should be equal", {own, wanted});
  }
  return x.rearranged(b.slice(x.value(), ir::Window::whole(shape)));
}

std::optional<Size> broadcastSize(const Builder& b, const Size& first, const Size& second) {
  return first == 1 ? second : second == 1 ? first : commonSize(b, first, second);
}

Shape broadcastShapes(const Builder& b, const Shape& first, const Shape& second) {
  Shape shape(std::max(first.size(), second.size()));
  for (size_t back = 1; back <= shape.size(); ++back) {
    const Size left = back <= first.size() ? first[first.size() - back] : 1;
    const Size right = back <= second.size() ? second[second.size() - back] : 1;
    const std::optional<Size> size = broadcastSize(b, left, right);
    if (!size)
      throw b
          .error("the shapes {} and {} do not broadcast: {}", toString(first), toString(second),
                 describeMismatch(left, right))
          .note({}, "shapes line up from their last axes, and only the constant size 1 stretches");
    shape[shape.size() - back] = *size;
  }
  return shape;
}

Array broadcastTo(Builder& b, const Array& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  const auto refuse = [&](const std::string& reason) {
    return b.error("the shape {} does not broadcast to {}: {}", toString(x.shape()), toString(shape), reason);
  };
  const int added = static_cast<int>(shape.size()) - x.rank();
  if (added < 0) throw refuse("it has more axes");

  Shape fitted = x.shape();
  Axes kept;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Size& wanted = shape[added + axis];
    if ((fitted[axis] != 1 || wanted == 1) && commonSize(b, fitted[axis], wanted)) {
      fitted[axis] = wanted;
      kept.push_back(added + axis);
    } else if (fitted[axis] != 1) {
      throw refuse(describeMismatch(fitted[axis], wanted));
    }
  }
  ir::Value* narrow = b.reshape(b.emit(fit(b, x, fitted)), sizesAt(shape, kept));
  return x.rearranged(b.broadcast(narrow, shape, kept));
}

std::string describeMismatch(const Size& first, const Size& second) {
  if ((first - second).isConstant()) return fmt::format("{} is not {}", first.str(), second.str());
  return fmt::format("{} and {} are not known to be equal", first.str(), second.str());
}

}  // namespace kiln::numpy
