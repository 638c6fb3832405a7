#pragma once

#include <string>
#include <string_view>

namespace kiln::codegen {

/// For C++ or the assembler.
std::string stringLiteral(std::string_view text);

/// Defines an aligned array of bytes that holds a file, and a zero after it. `section` is the name and flags
/// of its section, if not the usual.
std::string includedFile(std::string_view symbol, std::string_view path, std::string_view section = {});

}  // namespace kiln::codegen
