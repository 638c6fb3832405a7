#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace kiln::runtime {

/// `F16` and `BF16` have no C++ type: pass their bits to `Tensor::view`, and read them by `toDouble`.
enum class DType { Bool, U8, I32, I64, F32, F64, F16, BF16, I8 };

template <class T>
inline constexpr std::optional<DType> kDTypeOf = std::is_same_v<T, bool>      ? DType::Bool
                                                 : std::is_same_v<T, uint8_t> ? DType::U8
                                                 : std::is_same_v<T, int8_t>  ? DType::I8
                                                 : std::is_same_v<T, int32_t> ? DType::I32
                                                 : std::is_same_v<T, int64_t> ? DType::I64
                                                 : std::is_same_v<T, float>   ? DType::F32
                                                 : std::is_same_v<T, double>  ? DType::F64
                                                                              : std::optional<DType>();

template <class T>
concept Element = kDTypeOf<T>.has_value();

using Shape = std::vector<int64_t>;

/// A row-major array in host memory. Copies share their elements.
class Tensor {
 public:
  static constexpr size_t kAlignment = 64;

  /// Allocates memory that is aligned to kAlignment, and leaves the elements unset.
  Tensor(DType dtype, Shape shape);
  /// Shares memory that is aligned as its elements are.
  Tensor(DType dtype, Shape shape, std::shared_ptr<std::byte> data);

  /// Borrows elements, which must outlive it, to pass them as an argument.
  static Tensor view(DType dtype, const void* elements, Shape shape);

  template <Element T>
  static Tensor view(const T* elements, Shape shape) {
    return view(*kDTypeOf<T>, elements, std::move(shape));
  }

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t size() const;
  std::span<std::byte> bytes() const { return {data_.get(), byteSize_}; }

  /// The elements, which must be of this type.
  template <Element T>
  std::span<T> as() const {
    requireDType(*kDTypeOf<T>);
    return elements<T>();
  }

  /// The same memory as any type, unchecked.
  template <class T>
  std::span<T> elements() const {
    return {reinterpret_cast<T*>(data_.get()), byteSize_ / sizeof(T)};
  }

  /// Here and below, `index` counts elements in row-major order and must be less than `size()`.
  double toDouble(int64_t index) const;
  /// The shortest text that reads back as the same element.
  std::string formatElement(int64_t index) const;
  /// "f32[150, 3]", or "f32" for a scalar.
  std::string formatType() const;

 private:
  void requireDType(DType wanted) const;

  DType dtype_;
  Shape shape_;
  size_t byteSize_;
  std::shared_ptr<std::byte> data_;
};

}  // namespace kiln::runtime
