#pragma once

#include "tests/cuda/standin/ptx/kernel.h"

namespace kiln::standin {

struct Launch;

/// Lanes that are at the same instruction.
struct LaneGroup {
  const Instruction* next;
  LaneMask lanes;
};

/// Lanes that part at a branch run separately, the earliest in the code first, and join where they meet.
struct Warp {
  Launch* launch;
  std::vector<Word> registers;
  std::vector<std::byte> localMemory;
  int firstThread = 0;
  LaneMask existing = 0;

  LaneMask active = 0;
  int currentLane = 0;           ///< The only one that is active, or the one that a fault would be blamed on.
  std::vector<LaneGroup> ready;  ///< The latest in the code comes first.
  std::vector<LaneGroup> parked;  ///< At a shuffle or a vote, for lanes that it names.
  LaneMask atBarrier = 0;
  /// Later than all code. A handler returns it when it has put the active lanes where they belong.
  const Instruction* yield = nullptr;

  void makeReady(const Instruction* next, LaneMask lanes);

  /// Runs until every lane has finished or is waiting.
  void run();
};

}  // namespace kiln::standin
