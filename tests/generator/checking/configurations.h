#pragma once

#include <deque>

#include "tests/generator/checking/trial.h"

namespace kiln::generator {

/// Programs as the entries of one model, since much of a build's cost is the same for any number.
struct Batch {
  explicit Batch(std::span<const Program> programs);
  Batch(const Batch&) = delete;

  std::string text;
  ir::Module reference;
  std::deque<Trial> trials;
};

/// One way to run programs that must agree with the reference.
struct Configuration {
  std::string_view name;
  int period;                            // One batch in so many takes it.
  void (*check)(const Batch&, Counts&);  // Throws the first Fault.
};

/// All of them, but for those of CUDA where NVRTC is absent.
std::span<const Configuration> configurations();

/// That configuration, for every batch.
Configuration configurationNamed(std::string_view name);

}  // namespace kiln::generator
