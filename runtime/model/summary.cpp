#include "runtime/model/summary.h"

#include "runtime/error.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

std::string deviceName(const kiln_descriptor& model, const char* declared) {
  return *declared ? declared : model.target;
}

Json totalsToJson(const Summary::Totals& totals) {
  return Json::object()
      .set("parameters", totals.parameters)
      .set("trainable_parameters", totals.trainableParameters())
      .set("frozen_parameters", totals.frozenParameters)
      .set("parameter_bytes", totals.parameterBytes)
      .set("state_bytes", totals.stateBytes);
}

}  // namespace

std::string Summary::Row::outputText() const {
  if (!output) return "";
  std::vector<std::string> sizes;
  for (const auto& [value, formula] : *output) sizes.push_back(value < 0 ? formula : std::to_string(value));
  return "[" + join(sizes) + "]";
}

void Summary::Totals::add(const kiln_descriptor& model, const kiln_state& state) {
  int64_t& bytes = state.trainable ? parameterBytes : stateBytes;
  if (__builtin_add_overflow(bytes, state.bytes, &bytes))
    throw Error(Fault::Memory, "the model's size in bytes overflows");
  const int64_t elements = state.bytes / static_cast<int64_t>(sizeOf(toDType(state.dtype)));
  if (state.trainable) parameters += elements;
  if (isFrozen(model, state)) frozenParameters += elements;
}

Summary::Summary(const kiln_descriptor& model) {
  for (const kiln_layer& layer : std::span(model.layers, model.layer_count)) {
    rows.push_back({layer.name, layer.kind, deviceName(model, layer.device), layer.parent, layer.parameters,
                    layer.parameter_bytes, layer.parameters});
  }
  for (const kiln_state& state : statesOf(model)) {
    const std::string device = deviceName(model, state.device);
    totals.add(model, state);
    devices[device].add(model, state);
    if (!state.trainable && state.layer >= 0) rows[state.layer].stateBytes += state.bytes;
    if (!state.trainable || state.layer >= 0) continue;
    Totals own;
    own.add(model, state);
    Row& row = rows.emplace_back(
        Row{state.name, "param", device, -1, own.parameters, own.parameterBytes, own.parameters});
    row.output.emplace();
    for (const int64_t size : std::span(state.shape, state.rank)) row.output->push_back({size, ""});
  }
  for (int i = model.layer_count - 1; i >= 0; --i) {
    Row& row = rows[i];
    row.stateBytesInside += row.stateBytes;
    if (row.parent < 0) continue;
    rows[row.parent].parametersInside += row.parametersInside;
    rows[row.parent].stateBytesInside += row.stateBytesInside;
  }
}

void Summary::addOutputs(const kiln_descriptor& model, const kiln_entry& entry, const DimBinder& binder) {
  std::optional<Sizes> sizes;
  if (binder.isComplete()) sizes.emplace(model, entry, binder.finish());
  for (const auto& [layer, tensor] : std::span(entry.layer_outputs, entry.layer_output_count)) {
    if (rows[layer].output) continue;
    std::vector<OutputSize>& output = rows[layer].output.emplace();
    for (const kiln_axis& axis : axesOf(tensor)) {
      const int64_t known = axis.dim >= 0 ? binder.sizeOfDim(axis.dim).value_or(-1) : axis.constant;
      output.push_back({sizes ? sizes->shapeOf(tensor)[output.size()] : known, axis.text});
    }
  }
}

Json toJson(const Summary& summary) {
  Json layers = Json::array();
  for (const Summary::Row& row : summary.rows) {
    Json shape = row.output ? Json::array() : Json(nullptr);
    for (const auto& [value, formula] : row.output.value_or(std::vector<Summary::OutputSize>())) {
      shape.push(value < 0 ? Json(formula) : Json(value));
    }
    layers.push(Json::object()
                    .set("name", row.name)
                    .set("kind", row.kind)
                    .set("parent", row.parent < 0 ? Json(nullptr) : Json(summary.rows[row.parent].name))
                    .set("parameters", row.parameters)
                    .set("parameter_bytes", row.bytes)
                    .set("total_parameters", row.parametersInside)
                    .set("state_bytes", row.stateBytes)
                    .set("output_shape", shape)
                    .set("device", row.device));
  }
  Json devices = Json::array();
  for (const auto& [name, totals] : summary.devices) devices.push(totalsToJson(totals).set("name", name));
  return totalsToJson(summary.totals).set("layers", layers).set("devices", devices);
}

}  // namespace kiln::runtime
