#pragma once

#include <string_view>

/// Each target gives any bytes to one of Kiln's parsers, and tells whether it accepted them. A refusal must
/// be the parser's own kind of error: whatever else is thrown is a finding.
namespace kiln::fuzz {

bool language(std::string_view input);
bool npy(std::string_view input);
bool safetensors(std::string_view input);
bool csv(std::string_view input);
bool idx(std::string_view input);

}  // namespace kiln::fuzz
