#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

namespace kiln::cli {

enum class Style : uint8_t { Strong, Faint, Error, Warning, Note, Good, Keyword, Number };

/// Styles text for one stream. It is plain unless the stream is a terminal or CLICOLOR_FORCE is set, and
/// always if NO_COLOR is.
class Painter {
 public:
  Painter() = default;  ///< For a file.
  explicit Painter(std::FILE* stream);

  std::string operator()(Style style, std::string_view text) const;

  /// Errors and warnings, with their notes, source lines and carets.
  std::string diagnostic(std::string_view text) const;
  /// IR, C++ or assembly, in which `comment` starts a comment.
  std::string code(std::string_view text, std::string_view comment) const;

 private:
  std::string diagnosticLine(std::string_view line) const;

  bool usesColour_ = false;
};

/// The columns that painted text takes.
int widthOf(std::string_view text);

}  // namespace kiln::cli
