#include "compiler/ir/literal.h"

#include <cmath>
#include <cstring>
#include <limits>

namespace kiln::ir {
namespace {

/// Calls `visit` with a zero of the C++ type that holds the dtype.
template <class Visit>
auto withElementType(DType dtype, Visit visit) {
  switch (dtype) {
#define KN_CASE(dtype, name, abi, Element, ...) \
  case DType::dtype: return visit(Element{});
    KN_DTYPE_TABLE(KN_CASE)
#undef KN_CASE
  }
  __builtin_unreachable();
}

template <class To, class From>
To convert(From value) {
  if constexpr (!std::is_arithmetic_v<From>) return convert<To>(float{value});
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(value);
}

template <class To>
To read(const Literal& literal, int64_t index) {
  return withElementType(literal.dtype(), [&](auto element) {
    std::memcpy(&element, literal.bytes().data() + index * sizeof element, sizeof element);
    return convert<To>(element);
  });
}

template <class From>
void write(Literal& literal, int64_t index, From value) {
  withElementType(literal.dtype(), [&](auto element) {
    element = convert<decltype(element)>(value);
    std::memcpy(literal.mutableBytes().data() + index * sizeof element, &element, sizeof element);
  });
}

std::shared_ptr<const std::byte> share(std::vector<std::byte> bytes) {
  const auto owner = std::make_shared<std::vector<std::byte>>(std::move(bytes));
  return {owner, owner->data()};
}

}  // namespace

Literal::Literal(DType dtype, std::vector<int64_t> shape)
    : dtype_(dtype),
      shape_(std::move(shape)),
      byteCount_(type().bytes().constantTerm()),
      data_(share(std::vector<std::byte>(byteCount_))) {}

Literal::Literal(DType dtype, std::vector<int64_t> shape, std::shared_ptr<const std::byte> mapped)
    : dtype_(dtype),
      shape_(std::move(shape)),
      byteCount_(type().bytes().constantTerm()),
      data_(std::move(mapped)),
      isMapped_(true) {}

Literal Literal::ofFloat(DType dtype, double value) {
  Literal literal(dtype);
  literal.setFloat(0, value);
  return literal;
}

Literal Literal::ofInteger(DType dtype, int64_t value) {
  Literal literal(dtype);
  literal.setInteger(0, value);
  return literal;
}

std::span<std::byte> Literal::mutableBytes() {
  if (isMapped_ || data_.use_count() > 1) data_ = share({bytes().begin(), bytes().end()});
  isMapped_ = false;
  return {const_cast<std::byte*>(data_.get()), byteCount_};
}

double Literal::floatAt(int64_t index) const { return read<double>(*this, index); }
int64_t Literal::integerAt(int64_t index) const { return read<int64_t>(*this, index); }
void Literal::setFloat(int64_t index, double value) { write(*this, index, value); }
void Literal::setInteger(int64_t index, int64_t value) { write(*this, index, value); }

Literal Literal::reshaped(std::vector<int64_t> shape) const {
  Literal result = *this;
  result.shape_ = std::move(shape);
  return result;
}

bool Literal::operator==(const Literal& other) const {
  return dtype_ == other.dtype_ && shape_ == other.shape_ &&
         (data_ == other.data_ || byteCount_ == 0 ||
          std::memcmp(data_.get(), other.data_.get(), byteCount_) == 0);
}

}  // namespace kiln::ir
