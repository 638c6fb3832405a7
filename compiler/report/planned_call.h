#pragma once

#include "compiler/report/anatomy.h"
#include "compiler/schedule/loop_ir/workspace.h"
#include "runtime/include/kiln/abi.h"

namespace kiln::report {

/// The plan that a call would make, with what a memory report leaves out: symbols and offsets.
class PlannedCall {
 public:
  PlannedCall(const kiln_entry& entry, const std::vector<int64_t>& dims, int64_t budget, int threads);

  /// As numbered by `ir::Function::symbols`.
  int64_t symbol(int index) const { return slots_[index]; }

  /// Those that take any room. A worker's buffers are shown where the first worker has them.
  std::vector<PlacedBuffer> buffers(const schedule::Workspace& workspace) const;

 private:
  const kiln_entry& entry_;
  std::vector<int64_t> slots_;
};

}  // namespace kiln::report
