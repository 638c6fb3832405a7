#include "runtime/files/csv.h"

#include <algorithm>
#include <numeric>

#include "runtime/error.h"
#include "runtime/files/csv_dialect.h"
#include "runtime/files/number.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

constexpr size_t kSampleRows = 200;

struct Row {
  int64_t line = 0;
  std::vector<std::string> cells;

  bool isBlank() const { return std::ranges::all_of(cells, &std::string::empty); }
};

/// pandas and R write the row index as a first column without a name.
bool isIndexName(std::string_view name) { return name.empty() || name == "Unnamed: 0"; }

/// ",0,1,2" is what pandas writes above columns that have no names.
bool isNumberedHeader(const Row& row) {
  for (size_t i = 1; i < row.cells.size(); ++i) {
    if (row.cells[i] != std::to_string(i - 1)) return false;
  }
  return row.cells[0].empty();
}

/// Takes a table's rows one at a time: first titles and a header, and then numbers.
class TableBuilder {
 public:
  TableBuilder(const std::string& file, Dialect dialect, const TableRequest& request, const Warn& warn)
      : file_(file), dialect_(dialect), request_(request), warn_(warn), spool_(file) {}

  void add(const Record& record) {
    Row row{record.line, dialect_.split(record)};
    if (row.isBlank()) {
      // Spreadsheets leave such rows above and below a table. Only inside it do they stand for missing
      // values.
      if (rowCount_ > 0) blankRows_.push_back(row.line);
      return;
    }
    if (columns_.empty() && !(request_.columns.empty() ? startsNumbers(row) : followsNamedColumns(row))) {
      preamble_.push_back(std::move(row));
      if (preamble_.size() > kSampleRows) throw noNumbers();
      return;
    }
    if (rowCount_ == 0 && countValues(row) == 0) return;  // Units, under the names that were asked for.
    for (const int64_t line : std::exchange(blankRows_, {})) append({line, std::vector<std::string>(width_)});
    append(row);
  }

  StoredArray finish() && {
    if (rowCount_ == 0) throw noNumbers();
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

  bool isText(const std::string& cell) const { return !cell.empty() && !dialect_.isValue(cell); }

  size_t countValues(const Row& row) const {
    return std::ranges::count_if(row.cells, [&](const std::string& cell) { return dialect_.isValue(cell); });
  }

  /// The first row above `row` that gives a name to each of its columns.
  const Row* headerAbove(const Row& row) const {
    const auto header = std::ranges::find_if(preamble_, [&](const Row& above) {
      return above.line < row.line && above.cells.size() == row.cells.size() &&
             std::none_of(above.cells.begin() + 1, above.cells.end(), std::mem_fn(&std::string::empty));
    });
    return header == preamble_.end() ? nullptr : &*header;
  }

  /// Whether this is the first row of numbers. If so, it settles the columns.
  bool startsNumbers(const Row& row) {
    const Row* header = headerAbove(row);
    if (!header && isNumberedHeader(row)) return false;
    const size_t first = header && row.cells.size() > 1 && isIndexName(header->cells[0]) ? 1 : 0;
    if (countValues(row) == 0 || std::any_of(row.cells.begin() + first, row.cells.end(),
                                             [&](const auto& cell) { return isText(cell); })) {
      return false;
    }
    width_ = row.cells.size();
    columns_.resize(width_ - first);
    std::iota(columns_.begin(), columns_.end(), first);
    if (first > 0)
      warn_(place(header->line) + ": the first column has no name, and was dropped as a row index");
    for (const Row& above : preamble_) checkSkipped(above);
    return true;
  }

  /// A row as wide as the table that mixes numbers with text may be damaged data, which must not vanish.
  void checkSkipped(const Row& row) const {
    const size_t values = countValues(row);
    if (row.cells.size() != width_ || values == 0 || isNumberedHeader(row) || row.cells[0].starts_with("# "))
      return;
    if (dialect_.isValue(row.cells[0]) || headerAbove(row)) throw firstTextIn(row);
    if (2 * values >= width_)
      warn_(place(row.line) + ": this row holds numbers, but was skipped as a header");
  }

  /// Whether the row before this one holds the names asked for. If so, it settles the columns.
  bool followsNamedColumns(const Row& row) {
    if (preamble_.empty()) return false;
    std::vector<std::string> names = preamble_.back().cells;
    if (names[0].starts_with('#')) {  // NumPy writes a header as a comment.
      names[0] = std::string(trim(names[0].substr(1)));
      if (names.size() > row.cells.size() && names[0].empty()) names.erase(names.begin());
    }
    std::vector<size_t> found;
    for (const std::string& wanted : request_.columns) {
      const auto column = std::ranges::find(names, wanted);
      if (column == names.end()) return false;
      if (std::ranges::count(names, wanted) > 1) {
        throw badInput(place(preamble_.back().line), "several columns are named {}", quote(wanted));
      }
      found.push_back(column - names.begin());
    }
    columns_ = std::move(found);
    width_ = names.size();
    return true;
  }

  void append(const Row& row) {
    if (row.cells.size() != width_) {
      throw badInput(place(row.line), "this row has {} cells, but those above it have {}", row.cells.size(),
                     width_);
    }
    for (const size_t column : columns_) {
      const std::string& cell = row.cells[column];
      alignas(double) std::byte element[sizeof(double)];
      switch (parseNumber(dialect_.normalize(cell), request_.dtype, element)) {
        case Parsed::NotANumber: throw notANumber(row, column);
        case Parsed::DoesNotFit:
          throw badInput(place(row.line), "{} in column {} cannot be held exactly as {}",
                         cell.empty() ? "the empty cell" : quote(cell), column + 1, nameOf(request_.dtype));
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
    } else if (rowCount_ == 0 && request_.columns.empty()) {
      advice = fmt::format("; to read only some columns, name them: {}:NAME,NAME", file_);
    }
    return badInput(place(row.line), "{} in column {} is not a number{}", quote(cell), column + 1, advice);
  }

  Error firstTextIn(const Row& row) const {
    const auto text = std::ranges::find_if(row.cells, [&](const std::string& cell) { return isText(cell); });
    return notANumber(row, text - row.cells.begin());
  }

  Error noNumbers() const {
    if (!request_.columns.empty() && !preamble_.empty()) {
      const Row* header = headerAbove(preamble_.back());
      return badInput(file_, "no numbers stand under a header with {}; the columns are {}",
                      listNames(request_.columns), listNames((header ? *header : preamble_.back()).cells));
    }
    for (const Row& row : preamble_) {
      if (countValues(row) > 0 && !isNumberedHeader(row) &&
          row.cells.size() == preamble_.back().cells.size()) {
        return firstTextIn(row);
      }
    }
    return badInput(file_, "there are no rows of numbers in it");
  }

  const std::string& file_;
  Dialect dialect_;
  const TableRequest& request_;
  const Warn& warn_;
  Spool spool_;
  std::vector<Row> preamble_;
  std::vector<size_t> columns_;  // Those that are read. Empty until the numbers start.
  size_t width_ = 0;
  int64_t rowCount_ = 0;
  std::vector<int64_t> blankRows_;
  Tally empty_;
  Tally rounded_;
};

int64_t rowsOf(const Tensor& tensor) { return tensor.shape().empty() ? 1 : tensor.shape()[0]; }
int64_t columnsOf(const Tensor& tensor) { return tensor.shape().size() < 2 ? 1 : tensor.shape()[1]; }

std::vector<std::string> columnNames(std::span<const NamedTensor> tensors, std::string_view file) {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : tensors) {
    if (tensor.shape().size() > 2 || rowsOf(tensor) != rowsOf(tensors[0].tensor)) {
      throw Error(
          Fault::Usage,
          "{}: a table needs results of rank 2 or less with equally many rows, but `{}` is {}; use .npz",
          file, name, tensor.formatType());
    }
    for (int64_t column = 0; column < columnsOf(tensor); ++column) {
      names.push_back(tensor.shape().size() < 2 ? name : fmt::format("{}_{}", name, column));
    }
  }
  return names;
}

}  // namespace

StoredArray openCsv(const SharedBytes& bytes, const TableRequest& request, const Warn& warn) {
  RecordReader reader(bytes);
  std::vector<Record> sample;
  while (sample.size() < kSampleRows) {
    std::optional<Record> record = reader.next();
    if (!record) break;
    sample.push_back(std::move(*record));
  }
  TableBuilder table(bytes->name(), detectDialect(sample), request, warn);
  for (const Record& record : sample) table.add(record);
  while (const std::optional<Record> record = reader.next()) table.add(*record);
  return std::move(table).finish();
}

void writeCsv(AtomicFile& file, std::span<const NamedTensor> tensors, char separator) {
  const std::string_view between(&separator, 1);
  std::string text = join(columnNames(tensors, file.path()), between) + '\n';
  for (int64_t row = 0; !tensors.empty() && row < rowsOf(tensors[0].tensor); ++row) {
    std::vector<std::string> cells;
    for (const NamedTensor& each : tensors) {
      const int64_t width = columnsOf(each.tensor);
      for (int64_t column = 0; column < width; ++column)
        cells.push_back(each.tensor.formatElement(row * width + column));
    }
    text += join(cells, between) + '\n';
    if (text.size() >= kChunkBytes) file.write(std::exchange(text, {}));
  }
  file.write(text);
}

}  // namespace kiln::runtime
