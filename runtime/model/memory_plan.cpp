#include "runtime/model/memory_plan.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "runtime/error.h"
#include "runtime/machine.h"
#include "runtime/model/instance.h"
#include "runtime/model/layer_memory.h"
#include "runtime/model/names.h"

namespace kiln::runtime {
namespace {

/// Of a whole report, or of one device's part.
template <class Report>
Json& setSizes(Json& object, const Report& report) {
  return object.set("state_bytes", report.state_bytes)
      .set("input_bytes", report.input_bytes)
      .set("output_bytes", report.output_bytes)
      .set("workspace_bytes", report.workspace_bytes)
      .set("total_bytes", totalBytesOf(report));
}

/// A pin may ask for more replays, and shows in the plan for plentiful memory.
bool staysWithin(int64_t replays, const kiln_loop_report& loop, const kiln_loop_report& unhindered) {
  return loop.forward_steps <= unhindered.forward_steps ||
         (loop.forward_steps < INT64_MAX && (loop.forward_steps - 1) / loop.steps <= replays);
}

}  // namespace

MemoryPlan planMemory(const kiln_descriptor& model, const kiln_entry& entry, const kiln_options& options,
                      const Dims& dims) {
  MemoryPlan plan{};
  std::vector<kiln_buffer_report> buffers(entry.buffer_count);
  plan.loops.resize(entry.loop_count);
  plan.report = {.size = sizeof plan.report, .buffers = buffers.data(), .loops = plan.loops.data()};
  plan.status = model.functions->plan_memory(&model, &entry, &options, dims.data(), &plan.report);
  plan.report.buffers = nullptr;
  plan.report.loops = nullptr;
  plan.bufferPlaces.resize(buffers.size());
  std::iota(plan.bufferPlaces.begin(), plan.bufferPlaces.end(), 0);
  std::ranges::stable_sort(plan.bufferPlaces, std::greater(),
                           [&](size_t place) { return buffers[place].bytes; });
  plan.buffers.reserve(buffers.size());
  for (const size_t place : plan.bufferPlaces) plan.buffers.push_back(buffers[place]);
  return plan;
}

std::optional<int64_t> largestDim(const kiln_descriptor& model, const kiln_entry& entry,
                                  const kiln_options& options, Dims dims, size_t dim, int64_t replays) {
  const int64_t available = availableMemory();
  const auto planWithin = [&](uint64_t budget) {
    kiln_options limited = options;
    limited.memory_budget = budget;
    return planMemory(model, entry, limited, dims);
  };
  const auto works = [&](int64_t size) {
    dims[dim] = size;
    const MemoryPlan unhindered = planWithin(INT64_MAX);
    uint64_t budget = options.memory_budget;
    if (budget == 0) {
      kiln_memory_report others = unhindered.report;
      others.workspace_bytes = 0;
      // The default budget, as a call finds it once the rest has been allocated.
      const int64_t share = (available - totalBytesOf(others)) / 4 * 3;
      if (share <= 0) return false;
      budget = share;
    }
    const MemoryPlan plan = planWithin(budget);
    return plan.status == KILN_OK &&
           std::ranges::equal(plan.loops, unhindered.loops, std::bind_front(staysWithin, replays));
  };
  // From the highest bit down, since a size can also fail by being too small, as under a filter.
  int64_t largest = 0;
  for (int64_t bit = int64_t{1} << 62; bit > 0; bit >>= 1) {
    if (works(largest | bit)) largest |= bit;
  }
  return largest > 0 ? std::optional(largest) : std::nullopt;
}

MemoryForecast::MemoryForecast(const kiln_descriptor& model, const kiln_entry& entry,
                               const kiln_options& options, DimBinder binder, const std::string& maximized,
                               int64_t replays) {
  if (maximized.empty()) {
    dims = binder.finish();
  } else {
    const size_t dim = findDim(entry, maximized);
    if (options.memory_budget == 0 && isForGpus(model))
      throw Error(Fault::Usage, "reports ask no GPU, so finding the largest {} needs a memory budget",
                  maximized);
    if (binder.sizeOfDim(dim))
      throw Error(Fault::Usage, "the largest {} cannot be sought: its size is already fixed", maximized);
    binder.bindDim(dim, 1, "the search for its largest size");
    dims = binder.finish();
    largest = largestDim(model, entry, options, dims, dim, replays).value_or(0);
    dims[dim] = std::max<int64_t>(*largest, 1);
  }
  plan = planMemory(model, entry, options, dims);
  if (largest == 0 && plan.status == KILN_OK) {
    throw Error(
        Fault::Memory,
        "no size of {} fits with the replays of a loop limited to {}; allow more, or give more memory",
        maximized, replays);
  }
  if (plan.status != KILN_OUT_OF_MEMORY || plan.totalBytes() == INT64_MAX)
    throwIfFailed(plan.status, plan.report.message);
}

const char* nameOf(kiln_schedule schedule) {
  constexpr const char* kNames[] = {"none", "store", "every", "binomial"};
  return kNames[schedule];
}

Json toJson(std::span<const kiln_loop_report> loops) {
  Json all = Json::array();
  for (const kiln_loop_report& loop : loops) {
    all.push(Json::object()
                 .set("source", loop.source)
                 .set("steps", loop.steps)
                 .set("schedule", nameOf(loop.schedule))
                 .set("segment_steps", loop.segment_steps)
                 .set("snapshots", loop.snapshots)
                 .set("forward_steps", loop.forward_steps));
  }
  return all;
}

Json toJson(const kiln_descriptor& model, const kiln_entry& entry, const MemoryForecast& forecast) {
  const auto& [dims, largest, plan] = forecast;
  Json sizes = Json::object();
  for (size_t i = 0; i < dims.size(); ++i) sizes.set(entry.dims[i].name, dims[i]);
  const LayerMemory byLayer(model, entry, plan);
  Json layers = Json::array();
  for (int layer = -1; layer < model.layer_count; ++layer) {
    const LayerMemory::Share& share = layer < 0 ? byLayer.outside : byLayer.layers[layer];
    layers.push(
        describeLayer(model, layer).set("state_bytes", share.stateBytes).set("peak_bytes", share.peakBytes));
  }
  Json buffers = Json::array();
  for (size_t i = 0; i < plan.buffers.size(); ++i) {
    const kiln_buffer_report& buffer = plan.buffers[i];
    buffers.push(Json::object()
                     .set("bytes", buffer.bytes)
                     .set("dtype", nameOf(toDType(buffer.dtype)))
                     .set("shape", shapeOf(buffer))
                     .set("name", buffer.name)
                     .set("source", buffer.source)
                     .set("layer", layerName(model, byLayer.bufferLayers[i]))
                     .set("device", plan.report.devices[buffer.device].name));
  }
  Json devices = Json::array();
  for (const kiln_device_report& device : plan.devices()) {
    Json object = Json::object().set("name", device.name);
    devices.push(setSizes(object, device));
  }
  Json recomputed = Json::array();
  for (const kiln_recomputation_report& line : plan.recomputations())
    recomputed.push(
        Json::object().set("source", line.source).set("bytes", line.bytes).set("share", line.share));
  Json report =
      Json::object().set("entry", entry.name).set("dims", sizes).set("fits", plan.status == KILN_OK);
  if (largest) report.set("max", *largest);
  if (const auto threads = cpuThreads(model, plan.report.threads)) report.set("threads", *threads);
  return setSizes(report, plan.report)
      .set("min_workspace_bytes", plan.report.min_workspace_bytes)
      .set("budget_bytes", plan.report.budget_bytes)
      .set("layers", layers)
      .set("buffers", buffers)
      .set("loops", toJson(plan.loops))
      .set("recomputed", recomputed)
      .set("recomputed_share", plan.report.recomputed_share)
      .set("devices", devices);
}

}  // namespace kiln::runtime
