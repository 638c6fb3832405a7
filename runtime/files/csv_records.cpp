#include "runtime/files/csv_records.h"

#include <iconv.h>

#include <cerrno>

#include "runtime/error.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";

SharedBytes utf16ToUtf8(const ByteSource& bytes) {
  iconv_t handle = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(handle) == -1)
    throw badInput(bytes.name(), "this is UTF-16; save it as UTF-8");
  const std::unique_ptr<void, decltype(&iconv_close)> cleanup(handle, iconv_close);
  uint64_t offset = 0;
  return spoolStream(bytes.name(), [&](std::span<std::byte> buffer) {
    std::string input = bytes.peek(offset, buffer.size() / 2);
    char* in = input.data();
    size_t inLeft = input.size();
    auto* out = reinterpret_cast<char*>(buffer.data());
    size_t outLeft = buffer.size();
    iconv(handle, &in, &inLeft, &out, &outLeft);
    offset += input.size() - inLeft;
    // A character that is merely split between two chunks is converted with the next.
    if (inLeft > 0 && outLeft == buffer.size())
      throw badInput(bytes.name(), "invalid UTF-16 at byte {}", offset);
    return buffer.size() - outLeft;
  });
}

SharedBytes asUtf8(const SharedBytes& bytes) {
  const std::string mark = bytes->peek(0, 2);
  return mark == "\xff\xfe" || mark == "\xfe\xff" ? utf16ToUtf8(*bytes) : bytes;
}

/// Moves a quoted part from the front of `text` to `cell`. Inside it, two quotes stand for one.
void takeQuoted(std::string_view& text, std::string& cell) {
  while (text.starts_with('"')) {
    const size_t end = std::min(text.find('"', 1), text.size());
    cell += text.substr(1, end - 1);
    text.remove_prefix(std::min(end + 1, text.size()));
    if (text.starts_with('"')) cell += '"';
  }
}

}  // namespace

RecordReader::RecordReader(const SharedBytes& bytes) : bytes_(asUtf8(bytes)) {
  if (bytes_->peek(0, kUtf8Mark.size()) == kUtf8Mark) offset_ = kUtf8Mark.size();
}

std::optional<Record> RecordReader::next() {
  while (peek()) {
    const int64_t line = line_;
    std::string text = readRecord();
    if (text.find_first_not_of(' ') != std::string::npos) return Record{line, std::move(text)};
  }
  return std::nullopt;
}

std::optional<char> RecordReader::peek() {
  if (position_ == chunk_.size()) {
    chunk_ = bytes_->peek(offset_, kChunkBytes);
    offset_ += chunk_.size();
    position_ = 0;
    if (chunk_.empty()) return std::nullopt;
  }
  return chunk_[position_];
}

std::string RecordReader::readRecord() {
  // The separator is not known yet, so a quote opens wherever a cell could start. One after a digit means
  // inches.
  constexpr std::string_view kBeforeOpeningQuote = ",;\t \"";
  const int64_t firstLine = line_;
  std::string text;
  bool quoted = false;
  while (const std::optional<char> c = peek()) {
    ++position_;
    if (c == '\0')
      throw badInput(bytes_->name(), "this is not a text file: line {} holds a zero byte", line_);
    if (c == '\r' && peek() == '\n') continue;
    if (c == '\r' || c == '\n') {
      ++line_;
      if (!quoted) return text;
    }
    if (c == '"')
      quoted = !quoted && (text.empty() || kBeforeOpeningQuote.find(text.back()) != std::string::npos);
    text += *c;
  }
  if (quoted) throw badInput(fmt::format("{}:{}", bytes_->name(), firstLine), "a quote is never closed");
  return text;
}

std::vector<std::string> splitCells(std::string_view text, char separator) {
  const std::string_view separators = separator == ' ' ? " \t" : std::string_view(&separator, 1);
  std::vector<std::string> cells;
  while (true) {
    if (separator == ' ') text = trim(text);
    while (text.starts_with(' ')) text.remove_prefix(1);
    std::string cell;
    takeQuoted(text, cell);
    const size_t end = text.find_first_of(separators);
    cell += text.substr(0, end);
    cells.emplace_back(trim(cell));
    if (end == std::string_view::npos) return cells;
    text.remove_prefix(end + 1);
  }
}

}  // namespace kiln::runtime
