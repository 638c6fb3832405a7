#pragma once

#include <functional>

#include "tests/generator/program.h"

namespace kiln::generator {

/// Simplifies a program for as long as it stays faulty. Some of the programs that it tries are ill-formed.
Program shrink(Program program, const std::function<bool(const Program&)>& isFaulty);

}  // namespace kiln::generator
