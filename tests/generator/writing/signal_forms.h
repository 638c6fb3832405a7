#pragma once

#include "tests/generator/writing/request.h"

/// Forms that `combiningForms` lists.
namespace kiln::generator {

std::optional<Code> fourierTransform(const Request& r);
std::optional<Code> topElements(const Request& r);
std::optional<Code> tableLookUp(const Request& r);
std::optional<Code> transposedConvolution(const Request& r);

}  // namespace kiln::generator
