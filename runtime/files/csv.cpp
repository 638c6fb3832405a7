#include "runtime/files/csv.h"

#include <algorithm>

#include "runtime/error.h"
#include "runtime/files/csv_layout.h"
#include "runtime/files/number.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

constexpr size_t kSampleRows = 200;

Error noNumbers(const std::string& file) { return badInput(file, "there are no rows of numbers in it"); }

/// Takes a table's rows of data one at a time.
class TableBuilder {
 public:
  TableBuilder(const std::string& file, Dialect dialect, const TableLayout& layout,
               const TableRequest& request, const Warn& warn)
      : file_(file),
        dialect_(dialect),
        request_(request),
        warn_(warn),
        spool_(file),
        columns_(layout.columns),
        width_(layout.width) {}

  void add(const Row& row) {
    // Spreadsheets leave rows of separators below a table, so those count only once another row follows.
    if (row.isBlank() && width_ > 1) {
      blankRows_.push_back(row.line);
      return;
    }
    for (const int64_t line : std::exchange(blankRows_, {}))
      append({.line = line, .cells = std::vector<std::string>(width_)});
    append(row);
  }

  StoredArray finish() && {
    if (rowCount_ == 0) throw noNumbers(file_);
    if (empty_.count > 0) warnOf(empty_, "empty cells were read as NaN");
    if (rounded_.count > 0)
      warnOf(rounded_, fmt::format("integers were rounded to {}", nameOf(request_.dtype)));
    Shape shape = {rowCount_, std::ssize(columns_)};
    while (shape.size() > request_.rank) {
      const auto single = std::ranges::find(shape, 1);
      if (single == shape.end()) break;
      shape.erase(single);
    }
    return {file_, std::move(spool_).finish(), {.encoding = encodingOf(request_.dtype), .shape = shape}};
  }

 private:
  struct Tally {
    int64_t count = 0;
    int64_t firstLine = 0;

    void add(int64_t line) { firstLine = count++ == 0 ? line : firstLine; }
  };

  std::string place(int64_t line) const { return fmt::format("{}:{}", file_, line); }

  void warnOf(const Tally& tally, std::string_view what) const {
    warn_(
        fmt::format("{}: {} ({} in all, the first on this line)", place(tally.firstLine), what, tally.count));
  }

  void append(const Row& row) {
    if (row.cells.size() != width_) {
      throw badInput(place(row.line), "this row has {} cells, but those above it have {}", row.cells.size(),
                     width_);
    }
    for (const size_t column : columns_) {
      const std::string& cell = row.cells[column];
      alignas(double) std::byte element[sizeof(double)];
      switch (const Parsed parsed = parseNumber(dialect_.normalize(cell), request_.dtype, element)) {
        case Parsed::NotANumber: throw notANumber(row, column);
        case Parsed::Overflows:
        case Parsed::DoesNotFit:
          throw badInput(place(row.line), "{} in column {} {}", cell.empty() ? "the empty cell" : quote(cell),
                         column + 1, describeMisfit(parsed == Parsed::Overflows, request_.dtype));
        case Parsed::RoundedInteger: rounded_.add(row.line); break;
        case Parsed::Fits: break;
      }
      if (cell.empty()) empty_.add(row.line);
      spool_.append({element, sizeOf(request_.dtype)});
    }
    ++rowCount_;
  }

  Error notANumber(const Row& row, size_t column) const {
    const std::string& cell = row.cells[column];
    std::string advice;
    if (Dialect{dialect_.separator, !dialect_.decimalComma}.isValue(cell)) {
      advice = "; a file must keep to one decimal mark, and not group thousands";
    } else if (rowCount_ == 0) {
      if (request_.columns.empty() && width_ > 1)
        advice = fmt::format("; to read only some columns, name them: {}:NAME,NAME", file_);
      advice += "; if the row is not data, start it with `# `";
    }
    return badInput(place(row.line), "{} in column {} is not a number{}", quote(cell), column + 1, advice);
  }

  const std::string& file_;
  Dialect dialect_;
  const TableRequest& request_;
  const Warn& warn_;
  Spool spool_;
  std::vector<size_t> columns_;
  size_t width_;
  int64_t rowCount_ = 0;
  std::vector<int64_t> blankRows_;
  Tally empty_;
  Tally rounded_;
};

}  // namespace

StoredArray openCsv(const SharedBytes& bytes, const TableRequest& request, const Warn& warn) {
  RecordReader reader(bytes);
  std::vector<Record> records;
  while (records.size() < kSampleRows) {
    std::optional<Record> record = reader.next();
    if (!record) break;
    records.push_back(std::move(*record));
  }
  const Dialect dialect = detectDialect(records);
  std::vector<Row> sample;
  for (Record& record : records) {
    if (!dialect.isBlankLine(record)) sample.push_back(dialect.split(std::move(record)));
  }
  const TableLayout layout = findLayout(bytes->name(), std::move(sample), dialect, request.columns, warn);
  if (layout.rows.empty()) throw noNumbers(bytes->name());
  TableBuilder table(bytes->name(), dialect, layout, request, warn);
  for (const Row& row : layout.rows) table.add(row);
  while (std::optional<Record> record = reader.next()) {
    if (!dialect.isBlankLine(*record)) table.add(dialect.split(std::move(*record)));
  }
  return std::move(table).finish();
}

}  // namespace kiln::runtime
