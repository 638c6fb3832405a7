#include "tests/generator/code.h"

#include <fmt/format.h>

namespace kiln::generator {

Code::Code(const ir::Size& size)
    : pattern(size.isConstant() || size.asSymbol() ? size.str() : "(" + size.str() + ")") {}

Code Code::list(std::string separator, std::vector<Code> parts) {
  Code code(std::move(separator), std::move(parts));
  code.isList = true;
  return code;
}

Code Code::numbers(const std::vector<int>& numbers) { return fmt::format("[{}]", fmt::join(numbers, ", ")); }

std::string Code::text() const {
  std::string text;
  if (isList) {
    for (const Code& part : parts) text += (text.empty() ? "" : pattern) + part.text();
    return text;
  }
  auto part = parts.begin();
  for (const char character : pattern) character == '$' ? text += (part++)->text() : text += character;
  return text;
}

}  // namespace kiln::generator
