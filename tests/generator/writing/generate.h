#pragma once

#include "tests/generator/program.h"

namespace kiln::generator {

/// The well-typed program that a seed stands for.
Program generate(uint64_t seed);

}  // namespace kiln::generator
