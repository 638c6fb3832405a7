#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>

#include "runtime/include/kiln/exception.h"

namespace kiln::runtime {

using kiln::Fault;

/// An Exception whose message is formatted.
class Error : public Exception {
 public:
  template <class... Args>
  Error(Fault fault, fmt::format_string<Args...> format, Args&&... args)
      : Exception(fault, fmt::format(format, std::forward<Args>(args)...)) {}
};

/// An input error that reads "place: message".
template <class... Args>
Error badInput(std::string_view place, fmt::format_string<Args...> format, Args&&... args) {
  return {Fault::Input, "{}: {}", place, fmt::format(format, std::forward<Args>(args)...)};
}

}  // namespace kiln::runtime
