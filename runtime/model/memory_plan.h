#pragma once

#include "runtime/model/signature.h"

namespace kiln::runtime {

/// What a call would need. Planning takes no instance, and allocates none of it.
struct MemoryPlan {
  kiln_status status;  ///< Of the call. With KILN_OUT_OF_MEMORY, the rest describes the smallest plan.
  kiln_memory_report report;
  std::vector<kiln_buffer_report> buffers;  ///< Largest first.
  std::vector<kiln_loop_report> loops;

  /// State, inputs, outputs and workspace together; INT64_MAX if that overflows.
  int64_t totalBytes() const;
};

MemoryPlan planMemory(const kiln_descriptor& model, const kiln_entry& entry, const kiln_options& options,
                      const Dims& dims);

/// The largest size of one dim for which a call is possible, with the others as in `dims`.
std::optional<int64_t> largestDim(const kiln_descriptor& model, const kiln_entry& entry,
                                  const kiln_options& options, Dims dims, size_t dim);

}  // namespace kiln::runtime
