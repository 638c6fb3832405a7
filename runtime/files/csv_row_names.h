#pragma once

#include <optional>
#include <span>

#include "runtime/files/csv_dialect.h"

namespace kiln::runtime {

/// R's `write.table` starts each row with its name, and leaves that column out of the header:
///
///     "a" "b"
///     "1" 1.5 2
///
/// Gives the place of such a header among a table's first rows. A title may also be one cell short, so the
/// first cells below it must look like row names.
std::optional<size_t> findHeaderAboveRowNames(std::span<const Row> rows, const Dialect& dialect);

}  // namespace kiln::runtime
