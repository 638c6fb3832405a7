#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::runtime {

enum class DType { Bool, U8, I32, I64, F32, F64 };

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

using Shape = std::vector<int64_t>;

/// "[150, 3]".
std::string formatShape(std::span<const int64_t> shape);

/// The bytes in an array of this shape; nothing if a size is negative or the count passes 63 bits.
std::optional<int64_t> byteCount(std::span<const int64_t> shape, size_t elementSize);

/// A row-major array in host memory. Copies share their elements.
class Tensor {
 public:
  static constexpr size_t kAlignment = 64;

  /// Allocates, and leaves the elements unset.
  Tensor(DType dtype, Shape shape);
  /// Shares memory that is aligned to kAlignment.
  Tensor(DType dtype, Shape shape, std::shared_ptr<std::byte> data);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t size() const { return static_cast<int64_t>(byteSize_ / sizeOf(dtype_)); }
  std::span<std::byte> bytes() const { return {data_.get(), byteSize_}; }

  template <class T>
  std::span<T> elements() const {
    return {reinterpret_cast<T*>(data_.get()), byteSize_ / sizeof(T)};
  }

  double toDouble(int64_t index) const;
  /// The shortest text that reads back as the same element.
  std::string formatElement(int64_t index) const;
  /// "f32[150, 3]", or "f32" for a scalar.
  std::string formatType() const;

 private:
  DType dtype_;
  Shape shape_;
  size_t byteSize_;
  std::shared_ptr<std::byte> data_;
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

}  // namespace kiln::runtime
