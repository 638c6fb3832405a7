#pragma once

#include <string_view>

#include "runtime/files/csv_dialect.h"

namespace kiln::runtime {

/// What a cell seems to hold. This tells a header from a row of data that is not all numbers.
enum class CellKind {
  Empty,
  Value,        ///< What Kiln reads: `1.5`, `NA`, `true`.
  Numeral,      ///< A number in a form that Kiln does not read: `1,204.50`, `$5`, `<0.1`, `2.5kg`.
  Placeholder,  ///< What stands in for a number: `null`, `#DIV/0!`, `?`.
  Unit,         ///< `kg`, `m/s`, `[counts]`.
  Word,
};

CellKind kindOfCell(std::string_view cell, const Dialect& dialect);

}  // namespace kiln::runtime
