#include "runtime/files/csv_dialect.h"

#include <algorithm>

#include "runtime/files/number.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

constexpr std::string_view kMissing[] = {"", "NA", "N/A", "#N/A", "n/a", "<NA>"};

/// In order of preference: a row with semicolons may hold commas, and any row may hold spaces.
constexpr char kSeparators[] = {'\t', ';', ',', ' '};

/// Whether the separator cuts the row into several cells, with a number among them.
bool separatesValues(const Record& record, char separator) {
  const std::vector<std::string> cells = splitCells(record.text, separator);
  return cells.size() > 1 && std::ranges::any_of(cells, [&](const std::string& cell) {
           return Dialect{separator, false}.isValue(cell) || Dialect{separator, true}.isValue(cell);
         });
}

/// Whether it leaves an empty cell, as it does in a row whose numbers are missing.
bool separatesGaps(const Record& record, char separator) {
  const std::vector<std::string> cells = splitCells(record.text, separator);
  return cells.size() > 1 && std::ranges::any_of(cells, &std::string::empty);
}

/// Except between semicolons, "1,234" may well be a thousand and more, so it is no evidence.
bool showsDecimalComma(const std::string& cell, char separator) {
  const size_t comma = cell.find(',');
  if (comma == std::string::npos || !Dialect{separator, true}.isValue(cell)) return false;
  return separator == ';' || cell.size() - comma != 4 || cell.starts_with("0,") || cell.starts_with("-0,");
}

}  // namespace

bool Dialect::isBlankLine(const Record& record) const {
  return separator != '\t' && trim(record.text).empty();
}

Row Dialect::split(Record record) const {
  std::vector<std::string> cells = splitCells(record.text, separator);
  if (endsRows && cells.size() > 1 && cells.back().empty()) cells.pop_back();
  return {record.line, std::move(record.text), std::move(cells)};
}

std::string Dialect::normalize(std::string_view cell) const {
  if (std::ranges::find(kMissing, cell) != std::end(kMissing)) return "nan";
  std::string text(cell);
  if (decimalComma) {
    // A point then groups thousands, or the file mixes conventions. As a comma, it makes the cell no number.
    for (char& c : text) {
      if (c == ',' || c == '.') c = c == ',' ? '.' : ',';
    }
  }
  return text;
}

bool Dialect::isValue(std::string_view cell) const { return !cell.empty() && isNumber(normalize(cell)); }

Dialect detectDialect(std::vector<Record> sample) {
  std::erase_if(sample, [](const Record& row) { return trim(row.text).empty(); });
  Dialect dialect;
  const std::span<const Record> belowTitles = std::span(sample).subspan(sample.size() / 2);
  ptrdiff_t mostRows = 0;
  for (const char separator : kSeparators) {
    const ptrdiff_t rows = std::ranges::count_if(belowTitles, [&](const Record& row) {
      return separatesValues(row, separator) || separatesGaps(row, separator);
    });
    if (rows > mostRows) {
      mostRows = rows;
      dialect.separator = separator;
    }
  }
  // Without a header that ends so too, it may as well be a last column of missing values.
  dialect.endsRows =
      !sample.empty() && !separatesValues(sample.front(), dialect.separator) &&
      std::ranges::all_of(sample, [&](const Record& row) { return row.text.ends_with(dialect.separator); });
  for (const Record& record : sample) {
    for (const std::string& cell : dialect.split(record).cells) {
      dialect.decimalComma |= showsDecimalComma(cell, dialect.separator);
    }
  }
  return dialect;
}

}  // namespace kiln::runtime
