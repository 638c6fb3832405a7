#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "compiler/ir/type.h"

namespace kiln::ir {

/// A tensor whose elements are known: dense and row-major. Copies share their elements until one is written.
class Literal {
 public:
  /// All zeros.
  explicit Literal(DType dtype = DType::F64, std::vector<int64_t> shape = {});
  static Literal ofFloat(DType dtype, double value);
  static Literal ofInteger(DType dtype, int64_t value);

  DType dtype() const { return dtype_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  Type type() const { return {dtype_, Shape(shape_.begin(), shape_.end())}; }
  int64_t size() const { return data_->size() / bytesOf(dtype_); }

  std::span<const std::byte> bytes() const { return *data_; }
  std::span<std::byte> mutableBytes();

  /// These convert as the language's casts do.
  double floatAt(int64_t index) const;
  int64_t integerAt(int64_t index) const;
  void setFloat(int64_t index, double value);
  void setInteger(int64_t index, int64_t value);

  Literal reshaped(std::vector<int64_t> shape) const;

  /// The same type and bits.
  bool operator==(const Literal& other) const;

 private:
  DType dtype_;
  std::vector<int64_t> shape_;
  std::shared_ptr<std::vector<std::byte>> data_;
};

}  // namespace kiln::ir
