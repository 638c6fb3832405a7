#pragma once

#include <functional>

#include "runtime/files/stored_array.h"

namespace kiln::runtime {

/// Receives what the user should know about a file that was read all the same.
using Warn = std::function<void(const std::string&)>;

/// What a table is wanted as. Text has no dtype and no rank of its own.
struct TableRequest {
  DType dtype;
  size_t rank;
  std::vector<std::string> columns;  ///< By name and in this order; all of them if empty.
};

/// Parses a table of numbers in one pass, without holding it in memory.
StoredArray openCsv(const SharedBytes& bytes, const TableRequest& request, const Warn& warn);

}  // namespace kiln::runtime
