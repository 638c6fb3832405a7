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
  /// Views a read-only mapping of a file, in which the elements need not be aligned.
  Literal(DType dtype, std::vector<int64_t> shape, std::shared_ptr<const std::byte> mapped);
  static Literal ofFloat(DType dtype, double value);
  static Literal ofInteger(DType dtype, int64_t value);

  DType dtype() const { return dtype_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  Type type() const { return {dtype_, Shape(shape_.begin(), shape_.end())}; }
  int64_t size() const { return byteCount_ / bytesOf(dtype_); }

  std::span<const std::byte> bytes() const { return {data_.get(), byteCount_}; }
  std::span<std::byte> mutableBytes();
  bool isMapped() const { return isMapped_; }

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
  size_t byteCount_;
  std::shared_ptr<const std::byte> data_;
  bool isMapped_ = false;
};

}  // namespace kiln::ir
