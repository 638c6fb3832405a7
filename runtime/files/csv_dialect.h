#pragma once

#include <span>
#include <string>

#include "runtime/files/csv_records.h"

namespace kiln::runtime {

/// The conventions of one text table.
struct Dialect {
  char separator = ',';
  bool decimalComma = false;
  bool endsRows = false;  ///< Whether the last cell of a row is followed by a separator too.

  std::vector<std::string> split(const Record& record) const;
  /// The cell in the form that `parseNumber` reads: with a decimal point, and `nan` for a missing value.
  std::string normalize(std::string_view cell) const;
  /// Whether the cell is a number or a word for a missing one. An empty cell is neither.
  bool isValue(std::string_view cell) const;
};

/// Judges a table by its first rows.
Dialect detectDialect(std::span<const Record> sample);

}  // namespace kiln::runtime
