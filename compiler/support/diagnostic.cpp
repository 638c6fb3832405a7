#include "compiler/support/diagnostic.h"

#include <algorithm>

namespace kiln {
namespace {

/// Longer lines are shown only around the caret.
constexpr size_t kContextBytes = 120;

size_t characterStart(std::string_view text, size_t at) {
  while (at > 0 && at < text.size() && (text[at] & 0xC0) == 0x80) --at;
  return at;
}

std::string excerpt(Span span) {
  const std::string_view line = span.file->lineText(span.line());
  const size_t caret = std::min<size_t>(span.begin - (line.data() - span.file->text().data()), line.size());
  const size_t first = characterStart(line, caret - std::min(caret, kContextBytes));
  const size_t last = characterStart(line, std::min(line.size(), caret + kContextBytes));
  std::string shown(line.substr(first, last - first));
  std::replace_if(shown.begin(), shown.end(), [](unsigned char byte) { return byte < ' '; }, ' ');

  const int indent = countCharacters(line.substr(first, caret - first));
  const int width =
      countCharacters(line.substr(caret, std::min<size_t>(span.end - span.begin, last - caret)));
  return fmt::format("\n{:5} | {}\n      | {}^{}", span.line(), shown, std::string(indent, ' '),
                     std::string(std::max(width - 1, 0), '~'));
}

}  // namespace

void Diagnostic::append(Span span, std::string_view severity, const std::string& message) {
  if (!text_.empty()) text_ += '\n';
  if (span.file) text_ += fmt::format("{}:{}: ", span.place(), span.file->columnAt(span.begin));
  text_ += fmt::format("{}: {}", severity, message);
  if (span.file) text_ += excerpt(span);
}

}  // namespace kiln
