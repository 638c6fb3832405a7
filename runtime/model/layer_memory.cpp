#include "runtime/model/layer_memory.h"

#include <algorithm>
#include <cstddef>
#include <map>

namespace kiln::runtime {
namespace {

int64_t saturatedSum(int64_t one, int64_t other) { return std::min(one, INT64_MAX - other) + other; }

/// The uses of the plan's buffers, in its order. One that stands for another lasts as long as that.
std::vector<kiln_buffer_use> usesIn(const MemoryPlan& plan, const kiln_attribution& attribution) {
  const size_t count = plan.buffers.size();
  std::vector<kiln_buffer_use> uses(attribution.buffer_uses, attribution.buffer_uses + count);
  std::vector<bool> isEmpty(count);
  for (size_t i = 0; i < count; ++i) isEmpty[plan.bufferPlaces[i]] = plan.buffers[i].bytes == 0;
  for (size_t place = count; place-- > 0;) {
    if (isEmpty[place] && uses[place].continues >= 0) uses[uses[place].continues].last = uses[place].last;
  }
  std::vector<kiln_buffer_use> ordered;
  ordered.reserve(count);
  for (const size_t place : plan.bufferPlaces) ordered.push_back(uses[place]);
  return ordered;
}

int64_t fullestMoment(const MemoryPlan& plan, std::span<const kiln_buffer_use> uses) {
  std::map<int64_t, double> changes;
  for (size_t i = 0; i < uses.size(); ++i) {
    changes[uses[i].first] += static_cast<double>(plan.buffers[i].bytes);
    changes[int64_t{uses[i].last} + 1] -= static_cast<double>(plan.buffers[i].bytes);
  }
  int64_t fullest = 0;
  double inUse = 0;
  double most = 0;
  for (const auto& [moment, change] : changes) {
    inUse += change;
    if (inUse <= most) continue;
    most = inUse;
    fullest = moment;
  }
  return fullest;
}

}  // namespace

const kiln_attribution* attributionOf(const kiln_descriptor& model, const kiln_entry& entry) {
  return model.size > offsetof(kiln_descriptor, attributions) ? &model.attributions[&entry - model.entries]
                                                              : nullptr;
}

Json layerName(const kiln_descriptor& model, int layer) {
  return layer < 0 ? Json(nullptr) : Json(model.layers[layer].name);
}

Json describeLayer(const kiln_descriptor& model, int layer) {
  return Json::object()
      .set("name", layerName(model, layer))
      .set("parent", layerName(model, layer < 0 ? -1 : model.layers[layer].parent));
}

void LayerMemory::Share::add(const Share& other) {
  stateBytes = saturatedSum(stateBytes, other.stateBytes);
  peakBytes = saturatedSum(peakBytes, other.peakBytes);
  largestBuffer = std::max(largestBuffer, other.largestBuffer);
}

LayerMemory::LayerMemory(const kiln_descriptor& model, const kiln_entry& entry, const MemoryPlan& plan)
    : layers(model.layer_count), bufferLayers(plan.buffers.size(), -1) {
  const auto shareOf = [&](int layer) -> Share& { return layer < 0 ? outside : layers[layer]; };
  for (const kiln_state& state : statesOf(model)) shareOf(state.layer).add({.stateBytes = state.bytes});
  const kiln_attribution* attribution = attributionOf(model, entry);
  if (!attribution) return;
  const std::vector<kiln_buffer_use> uses = usesIn(plan, *attribution);
  const int64_t peak = fullestMoment(plan, uses);
  for (size_t i = 0; i < uses.size(); ++i) {
    const int64_t bytes = plan.buffers[i].bytes;
    const bool isInUse = uses[i].first <= peak && peak <= uses[i].last;
    shareOf(uses[i].layer).add({.peakBytes = isInUse ? bytes : 0, .largestBuffer = bytes});
    bufferLayers[i] = uses[i].layer;
  }
}

}  // namespace kiln::runtime
