#pragma once

#include <set>

#include "compiler/schedule/loop_ir/loop_ir.h"
#include "compiler/schedule/loop_ir/workspace.h"

namespace kiln::schedule {

/// What some statements of a GPU's host touch and need, with the kernels that they launch.
class Footprint {
 public:
  Footprint() = default;
  Footprint(const Statement& statement, const Workspace& workspace);

  Footprint& operator+=(const Footprint& other);

  /// Whether the order of the two matters.
  bool conflictsWith(const Footprint& other) const;
  /// Whether a kernel may fail the call.
  bool hasChecks() const { return writes_.contains(kFailureWord); }
  /// At least as many as one kernel would need for all of it.
  size_t parameters() const { return reads_.size() + sizes_.size() + ordinals_; }

  std::set<int> workspaceBuffers;
  int64_t sharedBytes = 0;
  int statements = 0;
  bool writesState = false;
  bool launches = false;
  bool leavesKernel = false;  // A kernel may return early.
  bool isBarrier = false;     // The host loops, jumps or waits, so nothing may move past.

 private:
  /// Memory is told apart by an address of the compiler's: that of a `Buffer` or a `WorkspaceBuffer`.
  using Memory = const void*;
  static constexpr Memory kFailureWord = nullptr;

  class Walk;

  std::set<Memory> reads_;  // With all that is written.
  std::set<Memory> writes_;
  std::set<ir::Size::Atom> sizes_;
  size_t ordinals_ = 0;
};

}  // namespace kiln::schedule
