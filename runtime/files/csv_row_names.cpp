#include "runtime/files/csv_row_names.h"

#include <algorithm>
#include <set>

#include "runtime/files/csv_cells.h"

namespace kiln::runtime {
namespace {

/// R quotes all names and no numbers.
bool hasQuotedNames(const Row& header, std::span<const Row> body) {
  const auto startsQuoted = [](const Row& row) { return row.text.starts_with('"'); };
  const auto hasBareCell = [](const Row& row) {
    return std::ranges::count(row.text, '"') < 2 * std::ssize(row.cells);
  };
  return startsQuoted(header) && std::ranges::all_of(body, startsQuoted) &&
         std::ranges::any_of(body, hasBareCell);
}

bool hasWordsAsNames(std::span<const Row> body, const Dialect& dialect) {
  const auto startsWithWord = [&](const Row& row) {
    const CellKind kind = kindOfCell(row.cells[0], dialect);
    return kind == CellKind::Word || kind == CellKind::Unit;
  };
  return 2 * std::ranges::count_if(body, startsWithWord) > std::ssize(body);
}

/// Rows that were given no names have their numbers, from 1 on. A subset keeps those that it had.
bool hasNumbersAsNames(const Row& header, std::span<const Row> body, char separator) {
  const bool isOneName = header.cells.size() == 1;
  const bool mayBeTitle =
      body[0].line > header.line + 1 || (isOneName && separator != ' ' && separator != '\t') ||
      std::ranges::any_of(header.cells, [](const std::string& name) { return name.find(' ') != name.npos; });
  if (mayBeTitle) return false;
  if (separator == '\t' && !isOneName) {  // No title has tabs between its words.
    return std::ranges::all_of(body, [](const Row& row) {
      return row.cells[0].find_first_not_of("0123456789") == std::string::npos;
    });
  }
  size_t number = 0;
  return body.size() > 1 &&
         std::ranges::all_of(body, [&](const Row& row) { return row.cells[0] == std::to_string(++number); });
}

bool isAboveRowNames(const Row& header, std::span<const Row> body, const Dialect& dialect) {
  const auto isValue = [&](const std::string& cell) { return dialect.isValue(cell); };
  if (header.cells.size() + 1 != body[0].cells.size() || header.text.starts_with('#') ||
      std::ranges::any_of(header.cells, &std::string::empty)) {
    return false;
  }
  const std::span<const std::string> firstData = std::span(body[0].cells).subspan(1);
  if (std::ranges::none_of(firstData, isValue) && !std::ranges::all_of(firstData, &std::string::empty))
    return false;
  std::set<std::string_view> names;
  for (const Row& row : body) {
    if (row.cells[0].empty() || !names.insert(row.cells[0]).second) return false;
  }
  if (hasQuotedNames(header, body)) return true;
  return std::ranges::none_of(header.cells, isValue) &&
         (hasWordsAsNames(body, dialect) || hasNumbersAsNames(header, body, dialect.separator));
}

}  // namespace

std::optional<size_t> findHeaderAboveRowNames(std::span<const Row> rows, const Dialect& dialect) {
  // Only titles can stand above it, so it is directly above the first row that is as wide as the last.
  const auto isFullWidth = [&](const Row& row) { return row.cells.size() == rows.back().cells.size(); };
  const size_t body = std::ranges::find_if(rows, isFullWidth) - rows.begin();
  if (body == 0 || !isAboveRowNames(rows[body - 1], rows.subspan(body), dialect)) return std::nullopt;
  return body - 1;
}

}  // namespace kiln::runtime
