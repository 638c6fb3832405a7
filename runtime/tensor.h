#pragma once

#include <optional>
#include <string_view>

#include "runtime/include/kiln/tensor.h"

namespace kiln::runtime {

/// Calls `visitor` with a zero of the C++ type that holds one element.
template <class Visitor>
decltype(auto) visitDType(DType dtype, Visitor&& visitor) {
  switch (dtype) {
    case DType::Bool: return visitor(false);
    case DType::U8: return visitor(uint8_t{0});
    case DType::I32: return visitor(int32_t{0});
    case DType::I64: return visitor(int64_t{0});
    case DType::F32: return visitor(0.0F);
    case DType::F64: break;
  }
  return visitor(0.0);
}

std::string_view nameOf(DType dtype);
size_t sizeOf(DType dtype);
inline bool isFloat(DType dtype) { return dtype == DType::F32 || dtype == DType::F64; }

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
