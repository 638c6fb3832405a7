#include "runtime/model/summary.h"

#include <functional>

#include "runtime/text.h"
#include "tools/kiln/call_line.h"
#include "tools/kiln/commands/commands.h"
#include "tools/kiln/terminal/layer_outline.h"
#include "tools/kiln/terminal/output.h"

namespace kiln::cli {
namespace {

struct LayerSize {
  int64_t parameters = 0;
  int64_t bytes = 0;
  int64_t stateBytes = 0;

  void add(const LayerSize& other) {
    parameters += other.parameters;
    bytes += other.bytes;
    stateBytes += other.stateBytes;
  }
};

void printLayers(const Summary& summary, const LayerOutline& outline) {
  std::vector<LayerSize> own;
  std::vector<double> weights;
  for (const Summary::Row& layer : summary.rows) {
    own.push_back({layer.parameters, layer.bytes, layer.stateBytes});
    // One that holds nothing still has an output.
    weights.push_back(static_cast<double>(layer.bytes) + static_cast<double>(layer.stateBytes) + 1);
  }
  const std::vector<LayerSize> whole = outline.withInner(own, std::mem_fn(&LayerSize::add));
  const std::vector<LayerOutline::Row> rows = outline.rows(std::move(weights));

  Table table("<><>>><",
              {"Layer (kind)", "Count", "Output shape", "Parameters", "Bytes", "Other state", "Device"});
  for (const LayerOutline::Row& row : rows) {
    LayerSize count;
    int64_t inside = 0;
    for (const int layer : row.layers) {
      count.add(row.isOpen ? own[layer] : whole[layer]);
      inside += whole[layer].parameters;
    }
    // The count of a layer that only groups others is bracketed, so that the column adds up.
    const bool groups = row.isOpen && count.parameters == 0 && inside > 0;
    const Summary::Row& first = summary.rows[row.layers.front()];
    table.add({row.label, formatRepeats(row.layers.size()), row.isRest ? "" : first.outputText(),
               groups ? "(" + formatCount(inside) + ")" : formatCount(count.parameters),
               groups ? "" : formatBytes(count.bytes),
               count.stateBytes > 0 ? formatBytes(count.stateBytes) : "", row.isRest ? "" : first.device});
  }
  table.print();
  printOutlineHint(rows);
}

void printTotals(const Summary& summary) {
  Table totals("<>>>", {"Device", "Parameters", "Bytes", "Other state"});
  const auto addTotals = [&](const std::string& name, const Summary::Totals& each) {
    totals.add(
        {name, formatCount(each.parameters), formatBytes(each.parameterBytes), formatBytes(each.stateBytes)});
  };
  if (summary.devices.size() > 1) {
    for (const auto& [name, each] : summary.devices) addTotals(name, each);
  }
  addTotals("Total", summary.totals);
  fmt::print("\n");
  totals.print();
  if (summary.totals.frozenParameters > 0) {
    fmt::print("{} parameters are trainable, and {} are frozen\n",
               formatCount(summary.totals.trainableParameters()),
               formatCount(summary.totals.frozenParameters));
  }
}

int printSummary(const CommandLine& line) {
  warnOfIdleOutlineOptions(line);
  CallLine call = readCallLine(line);
  const Model model(line, Model::Purpose::Summary);
  Summary summary(model.descriptor());
  const bool oneEntry = !call.entry.empty() || !call.values.empty();
  for (const std::string& name :
       oneEntry ? std::vector{call.entry} : namesOf(entriesOf(model.descriptor()))) {
    call.entry = name;
    const Arguments arguments = gatherArguments(line, model, call);
    summary.addOutputs(model.descriptor(), arguments.entry(), arguments.bind());
  }
  if (line.has("json")) {
    toJson(summary).print();
  } else {
    printLayers(summary, LayerOutline(summary, line));
    printTotals(summary);
  }
  return 0;
}

}  // namespace

Command summaryCommand() {
  return {"summary",
          "MODEL [ENTRY]",
          "List a model's layers, output shapes and parameters",
          {kDepthOption, kLayerOption, kAllOption},
          printSummary};
}

}  // namespace kiln::cli
