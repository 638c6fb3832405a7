#include "compiler/support/source.h"

#include <algorithm>

namespace kiln {

SourceFile::SourceFile(std::string name, std::string text, bool isEmbedded)
    : name_(std::move(name)), text_(std::move(text)), isEmbedded_(isEmbedded), lineStarts_{0} {
  for (size_t at = text_.find('\n'); at != std::string::npos; at = text_.find('\n', at + 1)) {
    lineStarts_.push_back(at + 1);
  }
}

int SourceFile::lineAt(uint32_t offset) const {
  return std::upper_bound(lineStarts_.begin(), lineStarts_.end(), offset) - lineStarts_.begin();
}

int SourceFile::columnAt(uint32_t offset) const {
  const uint32_t start = lineStarts_[lineAt(offset) - 1];
  return 1 + countCharacters(std::string_view(text_).substr(start, offset - start));
}

std::string_view SourceFile::lineText(int line) const {
  std::string_view text = std::string_view(text_).substr(lineStarts_[line - 1]);
  text = text.substr(0, text.find('\n'));
  if (text.ends_with('\r')) text.remove_suffix(1);
  return text;
}

std::string Span::place() const { return file ? file->name() + ":" + std::to_string(line()) : ""; }

int countCharacters(std::string_view text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace kiln
