#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

/// The text of one model file.
class SourceFile {
 public:
  SourceFile(std::string name, std::string text, bool isEmbedded = false);

  const std::string& name() const { return name_; }
  const std::string& text() const { return text_; }
  /// Whether it is part of Kiln: the prelude, or a file of `std/`.
  bool isEmbedded() const { return isEmbedded_; }

  /// Lines and columns count from 1, and a column counts characters, not bytes.
  int lineAt(uint32_t offset) const;
  int columnAt(uint32_t offset) const;
  std::string_view lineText(int line) const;

 private:
  std::string name_;
  std::string text_;
  bool isEmbedded_;
  std::vector<uint32_t> lineStarts_;
};

/// A range of bytes in a file, or nowhere.
struct Span {
  const SourceFile* file = nullptr;
  uint32_t begin = 0;
  uint32_t end = 0;

  int line() const { return file ? file->lineAt(begin) : 0; }
  /// "model.kiln:12", or "" for nowhere.
  std::string place() const;

  bool operator==(const Span&) const = default;
};

/// The number of characters in UTF-8 text.
int countCharacters(std::string_view text);

}  // namespace kiln
