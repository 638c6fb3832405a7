#pragma once

#include "runtime/json.h"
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

/// The plan for a user's dims. A call that is too large is still an answer; any other failure is thrown.
struct MemoryForecast {
  /// If `maximized` names a dim, that gets the largest size that works. If none does it gets 1, and the plan
  /// for that says why.
  MemoryForecast(const kiln_descriptor& model, const kiln_entry& entry, const kiln_options& options,
                 DimBinder binder, const std::string& maximized);

  Dims dims;
  std::optional<int64_t> largest;  ///< Of the maximized dim: 0 if none works.
  MemoryPlan plan;
};

inline Shape shapeOf(const kiln_buffer_report& buffer) { return {buffer.shape, buffer.shape + buffer.rank}; }
const char* nameOf(kiln_schedule schedule);

Json toJson(std::span<const kiln_loop_report> loops);
Json toJson(const kiln_descriptor& model, const kiln_entry& entry, const MemoryForecast& forecast);

}  // namespace kiln::runtime
