#pragma once

#include <optional>
#include <string_view>

#include "codegen_templates/common/dtype_table.h"
#include "runtime/include/kiln/tensor.h"

namespace kiln::runtime {

/// Calls `visitor` with a zero of the C++ type that holds one element.
template <class Visitor>
decltype(auto) visitDType(DType dtype, Visitor&& visitor) {
  switch (dtype) {
#define KN_CASE(dtype, name, abi, Element, ...) \
  case DType::dtype: return visitor(Element{});
    KN_DTYPE_TABLE(KN_CASE)
#undef KN_CASE
  }
  __builtin_unreachable();
}

std::string_view nameOf(DType dtype);
size_t sizeOf(DType dtype);
bool isFloat(DType dtype);

/// The built-in type that an element is read as.
template <class T>
using NumberOf = std::conditional_t<std::is_arithmetic_v<T>, T, float>;

/// "[150, 3]".
std::string formatShape(std::span<const int64_t> shape);

/// The bytes in an array of this shape; nothing if a size is negative or the count passes 63 bits.
std::optional<int64_t> byteCount(std::span<const int64_t> shape, size_t elementSize);

/// The indices of the element that is stored at this place.
Shape positionOf(int64_t place, const Shape& shape, bool columnMajor = false);

/// The place of the first element that is a NaN.
std::optional<int64_t> firstNan(const Tensor& tensor);

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

}  // namespace kiln::runtime
