#pragma once

#include "runtime/files/csv.h"
#include "runtime/files/csv_dialect.h"

namespace kiln::runtime {

/// Where a table's data is.
struct TableLayout {
  size_t width = 0;
  std::vector<size_t> columns;  ///< Those that are read.
  std::vector<Row> rows;        ///< The sample without its titles and header.
};

/// Judges a table by its first rows. A row is left out only if it looks like a title, a comment, a header or
/// units. Any other is data, to be read or refused. `names` chooses columns, or is empty for all of them.
TableLayout findLayout(const std::string& file, std::vector<Row> sample, const Dialect& dialect,
                       std::span<const std::string> names, const Warn& warn);

}  // namespace kiln::runtime
