#pragma once

#include "tests/cuda/standin/ptx/races.h"
#include "tests/cuda/standin/ptx/warp.h"

namespace kiln::standin {

struct LaunchRequest {
  int device;
  Dimensions grid;
  Dimensions block;
  uint64_t dynamicSharedBytes;
  std::vector<std::byte> parameters;
  bool dropsBarriers;
  bool checksGlobalRaces;
};

/// What the threads of a running kernel have in common.
struct Launch {
  const Kernel& kernel;
  const LaunchRequest& request;
  const Memory& memory;
  RaceCheck& races;
  bool hasManyThreads;
  std::vector<std::byte> sharedMemory;
  std::vector<Region> windows;

  const Instruction* barrier = nullptr;  ///< Where threads of the block are waiting.
  uint64_t votes = 0;                    ///< Of those threads, for a barrier that counts.
  uint64_t votesAtLastBarrier = 0;
  int64_t globalLoads = 0;
};

/// Runs every block, one at a time and in a scrambled order. Throws a Failure for a fault. Gives the number
/// of values that threads loaded from global memory.
int64_t runKernel(const Kernel& kernel, LaunchRequest& request, const Memory& memory, RaceCheck& races);

}  // namespace kiln::standin
