#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace kiln {

/// This machine lacks something that the target needs. The message says how to get it.
class DeviceError : public std::runtime_error {
 public:
  template <class... Args>
  explicit DeviceError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

}  // namespace kiln
