#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

#include "tests/cuda/standin/api.h"

namespace kiln::standin {

/// A wrong call, or a fault in the work that a call started.
class Failure : public std::runtime_error {
 public:
  template <class... Args>
  Failure(Status status, fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)), status_(status) {}

  Status status() const { return status_; }

 private:
  Status status_;
};

}  // namespace kiln::standin
