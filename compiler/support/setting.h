#pragma once

#include <type_traits>
#include <utility>

namespace kiln {

/// Gives a variable another value until the end of a block.
template <class T>
class [[nodiscard]] Setting {
 public:
  Setting(T& variable, std::type_identity_t<T> value)
      : variable_(variable), saved_(std::exchange(variable, std::move(value))) {}
  Setting(const Setting&) = delete;
  ~Setting() { variable_ = std::move(saved_); }

 private:
  T& variable_;
  T saved_;
};

}  // namespace kiln
