#include "compiler/codegen/interface/literals.h"

#include <fmt/format.h>

namespace kiln::codegen {

std::string stringLiteral(std::string_view text) {
  std::string literal = "\"";
  for (const unsigned char character : text) {
    const bool isPlain = character >= ' ' && character <= '~' && character != '"' && character != '\\';
    literal += isPlain ? std::string(1, character) : fmt::format("\\{:03o}", character);
  }
  return literal + '"';
}

std::string includedFile(std::string_view symbol, std::string_view path, std::string_view section) {
  constexpr const char* kText = R"text(asm(R"asm(
  .pushsection {2}
  .hidden {0}
  .globl {0}
  .balign 64
{0}:
  .incbin {1}
  .byte 0
  .popsection
)asm");
extern "C" KN_SHARED const kn::u8 {0}[];

)text";
  return fmt::format(kText, symbol, stringLiteral(path),
                     section.empty() ? fmt::format(R"(.rodata.{}, "a")", symbol) : section);
}

}  // namespace kiln::codegen
