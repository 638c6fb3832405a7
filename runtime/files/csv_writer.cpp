#include "runtime/files/csv_writer.h"

#include "runtime/error.h"
#include "runtime/files/byte_source.h"
#include "runtime/files/csv_dialect.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

/// Readers detect the separator, so a cell is quoted if it holds any of them.
std::string quoteCell(const std::string& text) {
  if (text.find_first_of(",;\t \"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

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

std::string markAsText(const std::string& name) {
  const std::string_view text = trim(name);
  const bool misleads = text.find_first_of("=+-@0123456789") == 0 || Dialect().isValue(text);
  return misleads ? "'" + name : name;
}

std::string formatHeader(std::span<const std::string> names, char separator) {
  std::vector<std::string> cells;
  for (const std::string& name : names) cells.push_back(quoteCell(markAsText(name)));
  return join(cells, {&separator, 1}) + '\n';
}

void writeCsv(AtomicFile& file, std::span<const NamedTensor> tensors, char separator) {
  const std::string_view between(&separator, 1);
  std::string text = formatHeader(columnNames(tensors, file.path()), separator);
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
