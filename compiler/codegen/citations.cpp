#include "compiler/codegen/citations.h"

#include <fmt/format.h>

#include <algorithm>

namespace kiln::codegen {

std::string excerptOf(const Span& span) {
  constexpr size_t kMaxShown = 100;
  std::string_view text = span.file->lineText(span.line());
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  if (text.size() <= kMaxShown) return std::string(text);
  size_t length = kMaxShown;
  while (length > 0 && countCharacters(text.substr(length, 1)) == 0) --length;
  return fmt::format("{} ...", text.substr(0, length));
}

std::string commentFor(const ir::Origin& origin, bool withText) {
  if (!origin.span.file) return "";
  std::string text = "// " + origin.span.place();
  if (withText) text += ": " + excerptOf(origin.span);
  if (origin.derivative) text += "  (derivative)";
  std::replace_if(text.begin(), text.end(), [](unsigned char c) { return c < ' ' || c == '\\'; }, ' ');
  return text;
}

std::string directiveFor(const ir::Origin& origin) {
  if (!origin.span.file) return "";
  std::string name;
  for (const unsigned char c : origin.span.file->name()) {
    // A directive's string may hold only the simple escapes.
    if (c == '"' || c == '\\') name += '\\';
    name += c < ' ' ? ' ' : static_cast<char>(c);
  }
  return fmt::format("#line {} \"{}\"{}\n", origin.span.line(), name,
                     origin.derivative ? kDerivativeMark : "");
}

}  // namespace kiln::codegen
