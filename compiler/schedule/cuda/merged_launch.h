#pragma once

#include <vector>

#include "compiler/schedule/cuda/footprint.h"

namespace kiln::schedule {

/// The launch of a `Grid` that allows merging.
struct Job {
  Launch launch;
  Footprint footprint;

  const Grid& grid() const { return std::get<Grid>(launch.sharing); }
  bool needsOneBlock() const { return ir::provablyAtMost(grid().blocks, 1); }
};

/// Several kernels as one. Independent ones are *parts*, each with a range of the blocks. Work for one block
/// that depends on them is the *tail*, which is run by whichever of their blocks finishes last.
///
///     if (block < 64) { partials[block] = … }
///     if (block >= 64 && block < 96) { y[…] = … }
///     if (block < 64) { if (arrivesLast(64)) { total = sum of partials; barrier(); if (!total) fail(…); } }
class MergedLaunch {
 public:
  explicit MergedLaunch(Job first);

  /// Moves from the job, if that can run here after all that it depends on.
  bool take(Job& job);

  const Footprint& footprint() const { return footprint_; }
  bool hasLoop() const { return hasLoop_; }
  Launch finish(Declarations& declarations) &&;

 private:
  /// One job, or several for one block, which run in turn.
  struct Part {
    std::vector<Job> jobs;
    Footprint footprint;
    bool isAwaited = false;  // By the tail.

    void append(Job job);
    bool needsOneBlock() const { return jobs.front().needsOneBlock(); }
  };

  bool hasRoomFor(const Job& job) const;
  /// Null if there is none.
  Part* placeFor(const Job& job);
  Part* placeInOneBlock(const Job& job);

  std::vector<Part> parts_;
  Part tail_;
  Footprint footprint_;
  bool hasLoop_;
  bool isHeavy_;
};

}  // namespace kiln::schedule
