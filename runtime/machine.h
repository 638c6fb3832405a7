#pragma once

#include <cstdint>

namespace kiln::runtime {

// Measured as built libraries measure them, with control groups and resource limits taken into account.

int64_t availableMemory();
int64_t usableCpus();

}  // namespace kiln::runtime
