#pragma once

#include "tests/cuda/standin/ptx/kernel.h"

namespace kiln::standin {

/// Finds two threads of a launch that use the same memory, one of them writing, with nothing to order them.
/// It remembers all of shared memory, and the most recently used megabyte or so of global memory.
class RaceCheck {
 public:
  void beginLaunch(bool blocksMayCommunicate);
  void beginBlock();
  void passBarrier();
  /// A shuffle orders earlier reads, whose values it needs. Only `__syncwarp()` also orders writes.
  void meet(int firstThread, LaneMask lanes, bool ordersWrites);

  /// A place is an offset in shared memory or a global address. Both throw a Failure for a race.
  void read(Address place, size_t bytes, int thread, Access access);
  void write(Address place, size_t bytes, int thread, Access access, bool changesValue);

 private:
  static constexpr size_t kCells = size_t{1} << 18;
  static constexpr size_t kSharedCells = size_t{1} << 17;
  using ThreadTimes = std::array<uint64_t, kMaxThreads>;

  struct Visit {
    uint64_t time : 52;
    uint64_t thread : 10;
    uint64_t bySeveral : 1;  ///< Lanes of that thread's warp read it, or threads agreed on what to write.
    uint64_t isAtomic : 1;
  };

  /// A word's history, or that of a smaller value.
  struct Cell {
    Address key;
    Visit write;
    Visit read;
  };

  Cell& cellFor(Address place, size_t bytes);
  bool precedes(Visit visit, Address place, int thread, const ThreadTimes& ordered) const;
  [[noreturn]] void report(Address place, const char* action, Visit other, const char* otherAction) const;

  std::vector<Cell> cells_ = std::vector<Cell>(kSharedCells + kCells);
  uint64_t now_ = 0;
  uint64_t launchStart_ = 0;
  uint64_t blockStart_ = 0;
  uint64_t lastBarrier_ = 0;
  bool blocksMayCommunicate_ = false;
  ThreadTimes readsOrdered_ = {};
  ThreadTimes writesOrdered_ = {};
};

}  // namespace kiln::standin
