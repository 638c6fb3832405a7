#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/ir/graph.h"

/// NumPy's operations, with Kiln's weak types and symbolic sizes, as compositions of IR primitives. Nothing
/// here knows the language's syntax. Operands that do not suit an operation are a Diagnostic at the builder's
/// span.
namespace kiln::numpy {

using ir::Axes;
using ir::DType;
using ir::Op;
using ir::Shape;
using ir::Size;

using Int128 = __int128;

inline constexpr int kMaxRank = 8;

/// A weak value takes the dtype of what it meets, and until then is held as i64 or f64.
struct Kind {
  DType dtype = DType::F64;
  bool weak = false;
  bool operator==(const Kind&) const = default;
};

inline constexpr Kind kBool{DType::Bool};
inline constexpr Kind kIndex{DType::I64};
inline constexpr Kind kWeakInteger{DType::I64, true};
inline constexpr Kind kWeakFloat{DType::F64, true};

/// Every element is a whole number from `low` to `high`.
struct Bounds {
  Size low;
  Size high;
  bool ofLiterals = false;  // The elements were written one by one, so both ends are among them.
};

/// A tensor in the IR, or a scalar that is known without running anything and belongs to no region.
class Array {
 public:
  Array() = default;
  explicit Array(ir::Value* value, bool weak = false) : kind_{value->dtype(), weak}, content_(value) {}
  /// Only an i64 can be symbolic.
  static Array ofSize(Size size, Kind kind = kWeakInteger) { return {kind, std::move(size)}; }
  static Array ofFloat(double number, Kind kind = kWeakFloat) { return {kind, number}; }
  /// A weak integer. One beyond i64 is a weak float that remembers its exact value, so 2 ** 63 - 1 is right
  /// too.
  static Array ofInteger(Int128 number);
  static Array ofBool(bool truth) { return ofCondition(truth ? 0 : -1); }
  /// The bool that is true where `margin` is not negative.
  static Array ofCondition(Size margin) { return {kBool, std::move(margin)}; }
  static Array ofScalar(const ir::Literal& scalar, bool weak);

  Kind kind() const { return kind_; }
  DType dtype() const { return kind_.dtype; }
  bool weak() const { return kind_.weak; }
  const Shape& shape() const;
  int rank() const { return shape().size(); }
  ir::Type type() const { return {dtype(), shape()}; }
  /// `f32[B, 10]`
  std::string str() const { return type().str(); }

  /// Each is null or empty unless the array has that form.
  ir::Value* value() const;
  const Size* size() const { return dtype() == DType::Bool ? nullptr : std::get_if<Size>(&content_); }
  const Size* margin() const { return dtype() == DType::Bool ? std::get_if<Size>(&content_) : nullptr; }
  std::optional<ir::Literal> literal() const;
  /// Of a weak integer constant.
  std::optional<Int128> exactInteger() const;
  bool isBeyondI64() const { return exact_.has_value(); }

  std::optional<Bounds> bounds() const;
  Array withBounds(std::optional<Bounds> bounds) const;

  /// `value` holds only elements of this array, so its bounds still hold.
  Array rearranged(ir::Value* value) const;

  /// Whether the two are one value or one constant.
  bool operator==(const Array& other) const {
    return kind_ == other.kind_ && content_ == other.content_ && exact_ == other.exact_;
  }

 private:
  using Content = std::variant<double, Size, ir::Value*>;
  Array(Kind kind, Content content) : kind_(kind), content_(std::move(content)) {}

  Kind kind_ = kWeakFloat;
  Content content_;
  std::optional<Bounds> bounds_;
  std::optional<Int128> exact_;
};

using Arrays = std::vector<Array>;

}  // namespace kiln::numpy
