#include "runtime/model/summary.h"

#include "runtime/text.h"
#include "tools/kiln/call_line.h"
#include "tools/kiln/commands/commands.h"
#include "tools/kiln/terminal/output.h"

namespace kiln::cli {
namespace {

std::string formatOutput(const Summary::Row& row) {
  if (!row.output) return "";
  std::vector<std::string> sizes;
  for (const auto& [value, formula] : *row.output)
    sizes.push_back(value < 0 ? formula : std::to_string(value));
  return "[" + join(sizes) + "]";
}

void printSummaryAsText(const Summary& summary) {
  Table layers("<<>><", {"Layer (kind)", "Output shape", "Parameters", "Bytes", "Device"});
  for (const Summary::Row& row : summary.rows) {
    // The count of a layer that only groups others is bracketed, so that the column adds up.
    const bool groups = row.parameters == 0 && row.parametersInside > 0;
    layers.add({fmt::format("{:{}}{} ({})", "", 2 * row.depth, row.name, row.kind), formatOutput(row),
                groups ? "(" + formatCount(row.parametersInside) + ")" : formatCount(row.parameters),
                groups ? "" : formatBytes(row.bytes), row.device});
  }
  layers.print();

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
}

int printSummary(const CommandLine& line) {
  CallLine call = readCallLine(line);
  const Model model(line, Model::Purpose::Report);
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
    printSummaryAsText(summary);
  }
  return 0;
}

}  // namespace

Command summaryCommand() {
  return {
      "summary", "MODEL [ENTRY]", "List a model's layers, output shapes and parameters", {}, printSummary};
}

}  // namespace kiln::cli
