#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "runtime/files/csv_records.h"

namespace kiln::runtime {

/// A record and its cells, of which there is at least one.
struct Row {
  int64_t line = 0;
  std::string text;
  std::vector<std::string> cells;

  bool isBlank() const { return std::ranges::all_of(cells, &std::string::empty); }
};

/// The conventions of one text table.
struct Dialect {
  char separator = ',';
  bool decimalComma = false;
  bool endsRows = false;  ///< Whether the last cell of a row is followed by a separator too.

  /// Whether the record is only white space. Tabs that separate cells are not.
  bool isBlankLine(const Record& record) const;
  Row split(Record record) const;
  /// The cell in the form that `parseNumber` reads: with a decimal point, and `nan` for a missing value.
  std::string normalize(std::string_view cell) const;
  /// Whether the cell is a number or a word for a missing one. An empty cell is neither.
  bool isValue(std::string_view cell) const;
};

/// Judges a table by its first rows.
Dialect detectDialect(std::vector<Record> sample);

}  // namespace kiln::runtime
