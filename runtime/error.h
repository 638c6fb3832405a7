#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace kiln::runtime {

/// Whose fault a failure is. The values are the `kiln` command's exit statuses.
enum class Fault { Input = 1, Usage = 2, Memory = 3, Device = 4 };

/// A failure that the user can act on. Its message names the file, the place and the value involved.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  Error(Fault fault, fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)), fault_(fault) {}

  Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

/// An input error that reads "place: message".
template <class... Args>
Error badInput(std::string_view place, fmt::format_string<Args...> format, Args&&... args) {
  return {Fault::Input, "{}: {}", place, fmt::format(format, std::forward<Args>(args)...)};
}

}  // namespace kiln::runtime
