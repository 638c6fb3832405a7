#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/files/byte_source.h"

namespace kiln::runtime {

/// One row of a text table: a line, or several where a quoted cell holds line ends.
struct Record {
  int64_t line = 0;
  std::string text;
};

/// Streams the rows of a UTF-8 or UTF-16 file with any kind of line end, leaving out lines of nothing but
/// spaces.
class RecordReader {
 public:
  explicit RecordReader(const SharedBytes& bytes);

  std::optional<Record> next();

 private:
  std::optional<char> peek();
  std::string readRecord();

  SharedBytes bytes_;
  uint64_t offset_ = 0;  // Of the byte after `chunk_`.
  std::string chunk_;
  size_t position_ = 0;
  int64_t line_ = 1;
};

/// The cells of a row, trimmed and unquoted. The separator ' ' stands for any run of spaces and tabs.
std::vector<std::string> splitCells(std::string_view text, char separator);

}  // namespace kiln::runtime
