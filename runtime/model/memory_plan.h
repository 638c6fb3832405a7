#pragma once

#include "runtime/json.h"
#include "runtime/model/signature.h"

namespace kiln::runtime {

/// The state, inputs, outputs and workspace of a report, or of one device in it; INT64_MAX if that overflows.
template <class Report>
int64_t totalBytesOf(const Report& report) {
  int64_t total = 0;
  for (const int64_t part :
       {report.state_bytes, report.input_bytes, report.output_bytes, report.workspace_bytes}) {
    if (__builtin_add_overflow(total, part, &total)) return INT64_MAX;
  }
  return total;
}

/// What a call would need. Planning takes no instance, and allocates none of it.
struct MemoryPlan {
  kiln_status status;  ///< Of the call. With KILN_OUT_OF_MEMORY, the rest describes the smallest plan.
  kiln_memory_report report;
  std::vector<kiln_buffer_report> buffers;  ///< Largest first.
  std::vector<size_t> bufferPlaces;         ///< Where each of those is in the entry's own order.
  std::vector<kiln_loop_report> loops;

  int64_t totalBytes() const { return totalBytesOf(report); }
  std::span<const kiln_device_report> devices() const {
    return {report.devices, report.devices + report.device_count};
  }
  std::span<const kiln_recomputation_report> recomputations() const {
    return {report.recomputations, report.recomputations + report.recomputation_count};
  }
};

MemoryPlan planMemory(const kiln_descriptor& model, const kiln_entry& entry, const kiln_options& options,
                      const Dims& dims);

/// The largest size of one dim for which a call is possible, with the others as in `dims`, and no loop is
/// replayed more than `replays` times unless its schedule is pinned. Without a budget, the call's state,
/// arguments and results must fit in the machine too.
std::optional<int64_t> largestDim(const kiln_descriptor& model, const kiln_entry& entry,
                                  const kiln_options& options, Dims dims, size_t dim, int64_t replays);

/// The plan for a user's dims. A call that is too large is still an answer; any other failure is thrown.
struct MemoryForecast {
  /// If `maximized` names a dim, that gets what `largestDim` finds. If no size fits it gets 1, and the plan
  /// for that says why.
  MemoryForecast(const kiln_descriptor& model, const kiln_entry& entry, const kiln_options& options,
                 DimBinder binder, const std::string& maximized, int64_t replays);

  Dims dims;
  std::optional<int64_t> largest;  ///< Of the maximized dim: 0 if none works.
  MemoryPlan plan;
};

/// The `threads` of a report, if they are the CPU's. For GPUs that field counts blocks, which no option sets.
inline std::optional<int> cpuThreads(const kiln_descriptor& model, int threads) {
  return isForGpus(model) ? std::nullopt : std::optional(threads);
}

inline Shape shapeOf(const kiln_buffer_report& buffer) { return {buffer.shape, buffer.shape + buffer.rank}; }
const char* nameOf(kiln_schedule schedule);

Json toJson(std::span<const kiln_loop_report> loops);
Json toJson(const kiln_descriptor& model, const kiln_entry& entry, const MemoryForecast& forecast);

}  // namespace kiln::runtime
