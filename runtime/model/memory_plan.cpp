#include "runtime/model/memory_plan.h"

#include <algorithm>

namespace kiln::runtime {

int64_t MemoryPlan::totalBytes() const {
  int64_t total = 0;
  for (const int64_t part :
       {report.state_bytes, report.input_bytes, report.output_bytes, report.workspace_bytes}) {
    if (__builtin_add_overflow(total, part, &total)) return INT64_MAX;
  }
  return total;
}

MemoryPlan planMemory(const kiln_descriptor& model, const kiln_entry& entry, const kiln_options& options,
                      const Dims& dims) {
  MemoryPlan plan{};
  plan.buffers.resize(entry.buffer_count);
  plan.loops.resize(entry.loop_count);
  plan.report = {.size = sizeof plan.report, .buffers = plan.buffers.data(), .loops = plan.loops.data()};
  plan.status = model.functions->plan_memory(&model, &entry, &options, dims.data(), &plan.report);
  plan.report.buffers = nullptr;
  plan.report.loops = nullptr;
  std::ranges::sort(plan.buffers, std::greater(), &kiln_buffer_report::bytes);
  return plan;
}

std::optional<int64_t> largestDim(const kiln_descriptor& model, const kiln_entry& entry,
                                  const kiln_options& options, Dims dims, size_t dim) {
  const auto works = [&](int64_t size) {
    dims[dim] = size;
    kiln_memory_report report{.size = sizeof report};
    return model.functions->plan_memory(&model, &entry, &options, dims.data(), &report) == KILN_OK;
  };
  // From the highest bit down, since a size can also fail by being too small, as under a filter.
  int64_t largest = 0;
  for (int64_t bit = int64_t{1} << 62; bit > 0; bit >>= 1) {
    if (works(largest | bit)) largest |= bit;
  }
  return largest > 0 ? std::optional(largest) : std::nullopt;
}

}  // namespace kiln::runtime
