#include <algorithm>

#include "runtime/text.h"
#include "tools/kiln/call_line.h"
#include "tools/kiln/commands.h"
#include "tools/kiln/output.h"

namespace kiln::cli {
namespace {

/// One size of a layer's output: a number where the dims that were given decide it, or else its formula.
struct OutputSize {
  int64_t value;
  const char* formula;
};

/// A layer, or a param outside any layer.
struct Row {
  std::string name;
  std::string kind;
  std::string device;
  int depth = 0;
  int64_t parameters = 0;
  int64_t bytes = 0;
  int64_t parametersInside = 0;  ///< With those of the layers in it.
  std::optional<std::vector<OutputSize>> output;
};

struct Totals {
  int64_t parameters = 0;
  int64_t parameterBytes = 0;
  int64_t stateBytes = 0;

  void add(const kiln_state& state) {
    const auto accumulate = [](int64_t& total, int64_t amount) {
      if (__builtin_add_overflow(total, amount, &total))
        throw Error(Fault::Memory, "the model's size in bytes overflows");
    };
    accumulate(state.trainable ? parameterBytes : stateBytes, state.bytes);
    if (state.trainable) parameters += state.bytes / static_cast<int64_t>(sizeOf(toDType(state.dtype)));
  }

  Json toJson() const {
    return Json::object()
        .set("parameters", parameters)
        .set("parameter_bytes", parameterBytes)
        .set("state_bytes", stateBytes);
  }
};

struct Summary {
  std::vector<Row> rows;
  Totals totals;
  std::map<std::string, Totals> devices;
};

std::string deviceName(const kiln_descriptor& model, const char* declared) {
  return *declared ? declared : model.target;
}

/// Gives each layer that has no output yet the first that it has in this entry.
void addOutputs(std::vector<Row>& rows, const kiln_descriptor& model, const Arguments& arguments) {
  const kiln_entry& entry = arguments.entry();
  const DimBinder binder = arguments.bind();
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

Summary summarize(const kiln_descriptor& model) {
  Summary summary;
  std::vector<Row>& rows = summary.rows;
  for (const kiln_layer& layer : std::span(model.layers, model.layer_count)) {
    const int depth = layer.parent < 0 ? 0 : rows[layer.parent].depth + 1;
    rows.push_back({layer.name, layer.kind, deviceName(model, layer.device), depth, layer.parameters,
                    layer.parameter_bytes, layer.parameters});
  }
  for (const kiln_state& state : statesOf(model)) {
    const std::string device = deviceName(model, state.device);
    summary.totals.add(state);
    summary.devices[device].add(state);
    if (!state.trainable || state.layer >= 0) continue;
    Totals own;
    own.add(state);
    Row& row = rows.emplace_back(
        Row{state.name, "param", device, 0, own.parameters, own.parameterBytes, own.parameters});
    row.output.emplace();
    for (const int64_t size : std::span(state.shape, state.rank)) row.output->push_back({size, ""});
  }
  for (int i = model.layer_count - 1; i >= 0; --i) {
    if (model.layers[i].parent >= 0)
      rows[model.layers[i].parent].parametersInside += rows[i].parametersInside;
  }
  return summary;
}

std::string formatOutput(const Row& row) {
  if (!row.output) return "";
  std::vector<std::string> sizes;
  for (const auto& [value, formula] : *row.output)
    sizes.push_back(value < 0 ? formula : std::to_string(value));
  return "[" + join(sizes) + "]";
}

void printText(const Summary& summary) {
  Table layers("<<>><", {"Layer (kind)", "Output shape", "Parameters", "Bytes", "Device"});
  for (const Row& row : summary.rows) {
    // The count of a layer that only groups others is bracketed, so that the column adds up.
    const bool groups = row.parameters == 0 && row.parametersInside > 0;
    layers.add({fmt::format("{:{}}{} ({})", "", 2 * row.depth, row.name, row.kind), formatOutput(row),
                groups ? "(" + formatCount(row.parametersInside) + ")" : formatCount(row.parameters),
                groups ? "" : formatBytes(row.bytes), row.device});
  }
  layers.print();

  Table totals("<>>>", {"Device", "Parameters", "Bytes", "Other state"});
  const auto addTotals = [&](const std::string& name, const Totals& each) {
    totals.add(
        {name, formatCount(each.parameters), formatBytes(each.parameterBytes), formatBytes(each.stateBytes)});
  };
  if (summary.devices.size() > 1) {
    for (const auto& [name, each] : summary.devices) addTotals(name, each);
  }
  addTotals("Total", summary.totals);
  fmt::print("\n");
  totals.print();
}

void printJson(const Summary& summary) {
  Json layers = Json::array();
  for (const Row& row : summary.rows) {
    Json shape = row.output ? Json::array() : Json(nullptr);
    for (const auto& [value, formula] : row.output.value_or(std::vector<OutputSize>())) {
      shape.push(value < 0 ? Json(formula) : Json(value));
    }
    layers.push(Json::object()
                    .set("name", row.name)
                    .set("kind", row.kind)
                    .set("parameters", row.parameters)
                    .set("parameter_bytes", row.bytes)
                    .set("total_parameters", row.parametersInside)
                    .set("output_shape", shape)
                    .set("device", row.device));
  }
  Json devices = Json::array();
  for (const auto& [name, totals] : summary.devices) devices.push(totals.toJson().set("name", name));
  summary.totals.toJson().set("layers", layers).set("devices", devices).print();
}

int printSummary(const CommandLine& line) {
  CallLine call = readCallLine(line);
  const Model model(line, Model::Purpose::Report);
  Summary summary = summarize(model.descriptor());
  const bool oneEntry = !call.entry.empty() || !call.values.empty();
  for (const std::string& name :
       oneEntry ? std::vector{call.entry} : namesOf(entriesOf(model.descriptor()))) {
    call.entry = name;
    addOutputs(summary.rows, model.descriptor(), gatherArguments(line, model, call));
  }
  (line.has("json") ? printJson : printText)(summary);
  return 0;
}

}  // namespace

Command summaryCommand() {
  return {
      "summary", "MODEL [ENTRY]", "List a model's layers, output shapes and parameters", {}, printSummary};
}

}  // namespace kiln::cli
