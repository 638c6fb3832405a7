#pragma once

#include <stdexcept>
#include <string>

namespace kiln {

/// Whose fault a failure is. The values are the `kiln` command's exit statuses.
enum class Fault {
  Input = 1,   ///< The model or the data is wrong, or a check in a call failed.
  Usage = 2,   ///< A name or an option is unknown, missing or repeated.
  Memory = 3,  ///< Out of memory, or over the budget.
  Device = 4,  ///< The hardware is missing, lacks a feature, or failed.
};

/// A failure that the user can act on. Its message names the file, the place and the value involved.
class Exception : public std::runtime_error {
 public:
  Exception(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}

  Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

}  // namespace kiln
