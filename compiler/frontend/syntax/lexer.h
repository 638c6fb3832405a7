#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/support/source.h"

namespace kiln::frontend {

struct Token {
  enum class Kind { Name, Keyword, Symbol, Number, String, LineEnd, FileEnd };

  Kind kind;
  Span span;
  std::string_view text;  // As written.
  std::string value;      // A name in composed form (NFC), or a string without its quotes and escapes.
};

/// Splits a file into tokens, the last of which is a FileEnd. Line ends inside `()` and `[]` are left out.
std::vector<Token> tokenize(const SourceFile& file);

}  // namespace kiln::frontend
