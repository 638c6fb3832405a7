#pragma once

#include "tests/generator/checking/configurations.h"

namespace kiln::generator {

struct Verdict {
  std::vector<Counts> counts;  // For each configuration that was asked for.
  std::optional<Fault> fault;  // The first.
  size_t faultyConfiguration = 0;
};

/// Checks programs as one batch. It does so in a child process, so a crash or a hang is one more kind of
/// fault.
Verdict examine(std::span<const Program> programs, std::span<const Configuration> configurations);

}  // namespace kiln::generator
