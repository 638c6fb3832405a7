#include "compiler/numpy/array.h"

#include <cmath>

namespace kiln::numpy {

Array Array::ofScalar(const ir::Literal& scalar, bool weak) {
  const Kind kind{scalar.dtype(), weak};
  if (kind.dtype == DType::Bool) return ofBool(scalar.integerAt(0) != 0);
  return isFloat(kind.dtype) ? ofFloat(scalar.floatAt(0), kind) : ofSize(scalar.integerAt(0), kind);
}

Array Array::ofInteger(Int128 number) {
  if (number == static_cast<int64_t>(number)) return ofSize(static_cast<int64_t>(number));
  Array rounded = ofFloat(static_cast<double>(number));
  rounded.exact_ = number;
  return rounded;
}

std::optional<Int128> Array::exactInteger() const {
  const bool isSmall = kind_ == kWeakInteger && size() && size()->isConstant();
  return isSmall ? size()->constantTerm() : exact_;
}

const Shape& Array::shape() const {
  static const Shape kScalar;
  return value() ? value()->shape() : kScalar;
}

ir::Value* Array::value() const {
  ir::Value* const* value = std::get_if<ir::Value*>(&content_);
  return value ? *value : nullptr;
}

std::optional<ir::Literal> Array::literal() const {
  if (const auto* number = std::get_if<double>(&content_)) return ir::Literal::ofFloat(dtype(), *number);
  if (size() && size()->isConstant()) return ir::Literal::ofInteger(dtype(), size()->constantTerm());
  if (margin() && margin()->isConstant())
    return ir::Literal::ofInteger(dtype(), margin()->constantTerm() >= 0);
  return std::nullopt;
}

std::optional<Bounds> Array::bounds() const {
  if (size()) return Bounds{*size(), *size(), size()->isConstant()};
  if (const auto* number = std::get_if<double>(&content_); number && std::abs(*number) < 0x1p53) {
    const auto whole = static_cast<int64_t>(*number);
    if (whole == *number) return Bounds{whole, whole, true};
  }
  if (!bounds_ && dtype() == DType::Bool) return Bounds{0, 1};
  if (!bounds_ && dtype() == DType::U8) return Bounds{0, 255};
  if (!bounds_ && dtype() == DType::I8) return Bounds{-128, 127};
  return bounds_;
}

Array Array::withBounds(std::optional<Bounds> bounds) const {
  Array bounded = *this;
  bounded.bounds_ = std::move(bounds);
  return bounded;
}

Array Array::rearranged(ir::Value* value) const {
  const std::optional<Bounds> own = bounds();
  return Array(value, weak()).withBounds(own ? std::optional(Bounds{own->low, own->high}) : std::nullopt);
}

}  // namespace kiln::numpy
