#include "runtime/files/csv_layout.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "runtime/error.h"
#include "runtime/files/csv_cells.h"
#include "runtime/files/csv_row_names.h"
#include "runtime/files/csv_writer.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

using Columns = std::vector<size_t>;

Columns columnRange(size_t first, size_t end) {
  Columns columns(end - first);
  std::iota(columns.begin(), columns.end(), first);
  return columns;
}

bool namesAllButFirst(const Row& row) {
  return std::none_of(row.cells.begin() + 1, row.cells.end(), std::mem_fn(&std::string::empty));
}

/// pandas and R write the row index as a first column without a name.
bool isIndexHeader(const Row& row) {
  return row.cells.size() > 1 && (row.cells[0].empty() || row.cells[0] == "Unnamed: 0") &&
         namesAllButFirst(row);
}

/// ",0,1,2" is what pandas writes above columns that have no names.
bool isNumberedHeader(const Row& row) {
  for (size_t i = 1; i < row.cells.size(); ++i) {
    if (row.cells[i] != std::to_string(i - 1)) return false;
  }
  return isIndexHeader(row);
}

/// A line under a header. A few dashes stand for a missing value instead.
bool isUnderline(const Row& row) {
  return row.text.find_first_not_of("-=+|,;\t ") == std::string::npos &&
         (row.text.find("----") != std::string::npos || row.text.find("====") != std::string::npos);
}

/// More like a title than like the name of a column.
bool isProse(const std::string& cell) {
  return std::ranges::count(cell, ' ') >= 2 || cell.find(':') != std::string::npos;
}

/// How many cells there are of each kind.
struct Census {
  int values = 0;
  int numerals = 0;
  int placeholders = 0;
  int units = 0;
  int words = 0;

  int names() const { return units + words; }
  int others() const { return values + numerals + placeholders; }
  bool isNumeric() const { return values > 0 && numerals + placeholders + names() == 0; }
};

class LayoutFinder {
 public:
  LayoutFinder(const std::string& file, std::vector<Row> sample, const Dialect& dialect, const Warn& warn)
      : file_(file), rows_(std::move(sample)), dialect_(dialect), warn_(warn) {
    if (const auto header = findHeaderAboveRowNames(rows_, dialect_)) {
      aboveRowNames_ = &rows_[*header];
      aboveRowNames_->cells.emplace(aboveRowNames_->cells.begin());
    }
  }

  TableLayout allColumns() && {
    width_ = typicalRow().cells.size();
    numericColumns_ = columnRange(0, width_);
    size_t next = 0;
    for (; next < rows_.size() && !startsNumbers(rows_[next]); ++next) {
      const Row& row = rows_[next];
      if (isComment(row)) continue;
      if (isHeader(next)) {
        takeHeader(row);
      } else {
        header_ ? sortBelowHeader(row) : sortWithoutHeader(row);
      }
    }
    if (numericColumns_[0] > 0)
      warn(*header_, "the first column has no name, and was dropped as a row index");
    return finish(numericColumns_, next);
  }

  TableLayout namedColumns(std::span<const std::string> names) && {
    size_t next = 0;
    Columns columns;
    for (; columns.empty(); ++next) {
      if (next + 1 >= rows_.size()) throw noSuchColumns(names);
      columns = findColumns(next, names);
    }
    header_ = &rows_[next - 1];
    const auto numbers =
        std::find_if(rows_.begin() + static_cast<ptrdiff_t>(next), rows_.end(),
                     [&](const Row& row) { return isFullWidth(row) && census(row, columns).values > 0; });
    for (size_t column = 0; column < width_; ++column) {
      if (std::ranges::count(columns, column) > 0 ||
          (numbers != rows_.end() && dialect_.isValue(numbers->cells[column]))) {
        numericColumns_.push_back(column);
      }
    }
    for (; std::cmp_less(next, numbers - rows_.begin()); ++next) {
      // A column of text may hold `#ff0000`.
      const Row& row = rows_[next];
      if (!isComment(row) || (isFullWidth(row) && !row.text.starts_with("# "))) sortBelowHeader(row);
    }
    return finish(std::move(columns), next);
  }

 private:
  void warn(const Row& row, std::string_view what) const {
    warn_(fmt::format("{}:{}: {}", file_, row.line, what));
  }

  CellKind kindOf(const std::string& cell) const { return kindOfCell(cell, dialect_); }

  Census census(const Row& row, const Columns& columns) const {
    Census counts;
    for (const size_t column : columns) {
      switch (kindOf(row.cells[column])) {
        case CellKind::Empty: break;
        case CellKind::Value: ++counts.values; break;
        case CellKind::Numeral: ++counts.numerals; break;
        case CellKind::Placeholder: ++counts.placeholders; break;
        case CellKind::Unit: ++counts.units; break;
        case CellKind::Word: ++counts.words; break;
      }
    }
    return counts;
  }

  Census census(const Row& row) const { return census(row, columnRange(0, row.cells.size())); }

  /// A row that is as wide as the table.
  const Row& typicalRow() const {
    if (aboveRowNames_) return *aboveRowNames_;
    const auto numbers = std::ranges::find_if(
        rows_, [&](const Row& row) { return !isLabelled(row) && census(row).isNumeric(); });
    return numbers == rows_.end() ? rows_.back() : *numbers;
  }

  bool isFullWidth(const Row& row) const { return row.cells.size() == width_; }

  /// Whether the row is known to be a header, even if its names are numbers.
  bool isLabelled(const Row& row) const { return &row == aboveRowNames_ || isNumberedHeader(row); }

  bool startsNumbers(const Row& row) const {
    return isFullWidth(row) && (header_ || !isLabelled(row)) && &row != aboveRowNames_ &&
           census(row, numericColumns_).isNumeric();
  }

  bool isComment(const Row& row) const {
    if (!row.text.starts_with('#')) return false;
    if (row.text.starts_with("# ") || !isFullWidth(row)) return true;
    return row.cells[0] != "#" && kindOf(row.cells[0]) == CellKind::Word;
  }

  bool hasData() const { return !std::ranges::all_of(data_, &Row::isBlank); }

  /// Whether the header starts at this row, so that all above it are titles.
  bool isHeader(size_t index) const {
    const Row& row = rows_[index];
    if (&row == aboveRowNames_) return true;
    const auto startsWithValue = [&](const Row& any) {
      return isFullWidth(any) && dialect_.isValue(any.cells[0]);
    };
    if (!isFullWidth(row) || startsWithValue(row) || std::ranges::any_of(data_, startsWithValue))
      return false;
    const Census counts = census(row);
    if (header_) {  // What seemed to be one was a title, if a blank line sets it off.
      const bool startsParagraph = row.line > rows_[index - 1].line + 1 && index + 1 < rows_.size() &&
                                   rows_[index + 1].line == row.line + 1;
      return startsParagraph && counts.words > 0 && counts.others() == 0 && namesAllButFirst(row);
    }
    return isNumberedHeader(row) ||
           (!isPaddedTitle(row) && counts.values < counts.names() && counts.placeholders <= counts.names());
  }

  void takeHeader(const Row& row) {
    header_ = &row;
    numericColumns_ = columnRange(isIndexHeader(row) ? 1 : 0, width_);
    data_.clear();
    if (!isLabelled(row) && census(row).values > 0)
      warn(row, "this row holds numbers, but was skipped as a header");
  }

  /// A spreadsheet fills a title's row with empty cells.
  bool isPaddedTitle(const Row& row) const {
    return row.cells.size() > 1 && kindOf(row.cells[0]) == CellKind::Word &&
           std::all_of(row.cells.begin() + 1, row.cells.end(), std::mem_fn(&std::string::empty));
  }

  void sortWithoutHeader(const Row& row) {
    const bool isCutShort = dialect_.separator != ' ' && dialect_.isValue(row.cells[0]);
    const bool isTitle = isPaddedTitle(row) || isUnderline(row) ||
                         (!isFullWidth(row) && census(row).names() > 0 && !isCutShort);
    if (!isTitle && !(row.isBlank() && isAfterTitle_)) data_.push_back(row);
    isAfterTitle_ = isTitle || (row.isBlank() && isAfterTitle_);
  }

  void sortBelowHeader(const Row& row) {
    if (isUnderline(row) && !hasData()) return;
    if (row.isBlank() || hasData() || !continuesHeader(row)) {
      data_.push_back(row);
      return;
    }
    warn(row, "this row was skipped as a part of the header");
    if (isFullWidth(row)) header_ = &row;
    data_.clear();
  }

  /// Units, a subtitle, or more names. Names differ from each other, where what stands in for numbers
  /// repeats.
  bool continuesHeader(const Row& row) const {
    if (!isFullWidth(row)) return census(row).names() > census(row).others();
    std::set<std::string_view> different;
    int dashes = 0;  // For a quantity without a unit.
    for (const size_t column : numericColumns_) {
      const std::string& cell = row.cells[column];
      dashes += cell == "-";
      if (!cell.empty()) different.insert(cell);
    }
    const Census counts = census(row, numericColumns_);
    if (counts.units > 0 && counts.others() == dashes) return true;
    if (counts.others() > 0) return false;
    return width_ == 1 ? isProse(header_->cells[0]) : different.size() > 1;
  }

  /// The places of the names in this row, or none unless it has them all.
  Columns findColumns(size_t index, std::span<const std::string> wanted) {
    std::vector<std::string> names = rows_[index].cells;
    if (names[0].starts_with('#')) {  // NumPy writes a header as a comment.
      names[0] = std::string(trim(names[0].substr(1)));
      if (names.size() > rows_[index + 1].cells.size() && names[0].empty()) names.erase(names.begin());
    }
    Columns found;
    for (const std::string& name : wanted) {
      const auto matches = [&](const std::string& cell) { return cell == name || cell == markAsText(name); };
      const auto column = std::ranges::find_if(names, matches);
      if (column == names.end()) return {};
      if (std::ranges::count_if(names, matches) > 1)
        throw badInput(fmt::format("{}:{}", file_, rows_[index].line), "several columns are named {}",
                       quote(name));
      found.push_back(column - names.begin());
    }
    width_ = names.size();
    return found;
  }

  Error noSuchColumns(std::span<const std::string> names) const {
    const auto header = std::ranges::find_if(rows_, [&](const Row& row) {
      return row.cells.size() == rows_.back().cells.size() && namesAllButFirst(row);
    });
    return badInput(file_, "no numbers stand under a header with {}; the columns are {}", listNames(names),
                    listNames((header == rows_.end() ? rows_.back() : *header).cells));
  }

  /// The rows from `next` on are all data.
  TableLayout finish(Columns columns, size_t next) {
    std::move(rows_.begin() + static_cast<ptrdiff_t>(next), rows_.end(), std::back_inserter(data_));
    return {width_, std::move(columns), std::move(data_)};
  }

  const std::string& file_;
  std::vector<Row> rows_;
  const Dialect& dialect_;
  const Warn& warn_;
  Row* aboveRowNames_ = nullptr;
  const Row* header_ = nullptr;
  size_t width_ = 0;
  Columns numericColumns_;
  std::vector<Row> data_;
  bool isAfterTitle_ = false;
};

}  // namespace

TableLayout findLayout(const std::string& file, std::vector<Row> sample, const Dialect& dialect,
                       std::span<const std::string> names, const Warn& warn) {
  if (sample.empty()) return {};
  LayoutFinder finder(file, std::move(sample), dialect, warn);
  return names.empty() ? std::move(finder).allColumns() : std::move(finder).namedColumns(names);
}

}  // namespace kiln::runtime
