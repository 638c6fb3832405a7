#pragma once

#include "tests/generator/checking/trial.h"

namespace kiln::generator {

/// Throws a Fault if a derivative of the reference's `cost` is not the slope that nearby calls show.
void checkFiniteDifferences(const Trial& trial, Counts& counts);

}  // namespace kiln::generator
