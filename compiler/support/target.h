#pragma once

#include <cstdint>

#include "compiler/support/thresholds.h"

namespace kiln {

enum class TargetKind : uint8_t { Cpu, Cuda };

/// As `--target` spells it.
inline const char* nameOf(TargetKind kind) { return kind == TargetKind::Cuda ? "cuda" : "cpu"; }

/// What the passes and the scheduler know of the machine that will run the code.
struct Target {
  TargetKind kind = TargetKind::Cpu;
  Thresholds thresholds;  // Its cache sizes, and the amounts of work that repay a thread or a launch.
  int vectorBytes = 32;

  static Target cpu() { return {}; }
  static Target cuda();
};

}  // namespace kiln
