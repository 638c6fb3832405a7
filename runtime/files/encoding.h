#pragma once

#include <cmath>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <type_traits>

#include "runtime/error.h"
#include "runtime/tensor.h"

namespace kiln::runtime {

/// How a file stores one element.
struct Encoding {
  enum class Kind { Bool, Signed, Unsigned, Float, BrainFloat };

  Kind kind;
  size_t size;
  bool bigEndian = false;

  bool operator==(const Encoding&) const = default;
};

Encoding encodingOf(DType dtype);

/// Whether `convert` can read it.
bool isSupported(Encoding encoding);

/// An element that the wanted dtype cannot hold.
struct Misfit {
  int64_t index;
  std::string value;
  bool overflows;  ///< Otherwise it is inexact.
};

/// Converts the elements in `stored` into `out`, and gives the first that does not fit.
std::optional<Misfit> convert(std::span<const std::byte> stored, Encoding encoding, DType dtype,
                              std::byte* out);

/// "is too large for f32", or "cannot be held exactly as i64".
std::string describeMisfit(bool overflows, DType dtype);

/// Says that the element at `position` of the array called `name` does not fit.
Error misfitError(std::string_view name, const Misfit& misfit, const Shape& position, DType dtype);

/// The one rule for all data: a value converts if that is exact, or if it goes from float to float and does
/// not overflow.
template <class To, class From>
bool convertValue(From from, To& to) {
  using Limits = std::numeric_limits<To>;
  static_assert(std::numeric_limits<long double>::digits >= 64, "it must hold every integer exactly");
  if constexpr (!std::is_arithmetic_v<To>) {
    double wide = 0;
    if (!convertValue(from, wide)) return false;
    to = wide;
    return std::is_floating_point_v<From> ? std::isinf(float{to}) == std::isinf(wide) : float{to} == wide;
  } else if constexpr (std::is_floating_point_v<To> && std::numeric_limits<From>::digits <= Limits::digits) {
    to = static_cast<To>(from);
    return true;
  } else if constexpr (std::is_floating_point_v<To> && std::is_floating_point_v<From>) {
    to = static_cast<To>(from);
    return std::isinf(to) == std::isinf(from);
  } else {
    const auto exact = static_cast<long double>(from);
    if (std::isnan(exact) || exact < Limits::lowest() || exact > Limits::max()) return false;
    to = static_cast<To>(exact);
    return static_cast<long double>(to) == exact;
  }
}

}  // namespace kiln::runtime
