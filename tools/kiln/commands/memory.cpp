#include <algorithm>
#include <functional>

#include "runtime/model/layer_memory.h"
#include "runtime/text.h"
#include "tools/kiln/call_line.h"
#include "tools/kiln/commands/commands.h"
#include "tools/kiln/terminal/numbered_names.h"
#include "tools/kiln/terminal/output.h"
#include "tools/kiln/terminal/repeats.h"

namespace kiln::cli {
namespace {

constexpr size_t kMostBuffersShown = 10;

void printLayerMemory(const LayerMemory& memory, const LayerOutline& outline) {
  using Share = LayerMemory::Share;
  const auto weightOf = [](const Share& share) {
    return static_cast<double>(share.stateBytes) +
           static_cast<double>(std::max(share.peakBytes, share.largestBuffer));
  };
  std::vector<double> weights;
  std::ranges::transform(memory.layers, std::back_inserter(weights), weightOf);
  const std::vector<LayerOutline::Row> rows = outline.rows(std::move(weights));
  if (rows.empty()) return;
  const std::vector<Share> shares = outline.withInner(memory.layers, std::mem_fn(&Share::add));

  Table table("<>>>>",
              {"Layer (kind)", "Count", "Params and state", "Workspace at its peak", "Largest buffer"});
  const auto add = [&](const std::string& label, size_t count, const Share& share) {
    const auto format = [](int64_t bytes) { return bytes > 0 ? formatBytes(bytes) : ""; };
    table.add({label, formatRepeats(count), format(share.stateBytes), format(share.peakBytes),
               format(share.largestBuffer)});
  };
  for (const LayerOutline::Row& row : rows) {
    Share share;
    for (const int layer : row.layers) share.add(shares[layer]);
    add(row.label, row.layers.size(), share);
  }
  if (outline.includes(-1) && weightOf(memory.outside) > 0) add(kOutsideLayers, 1, memory.outside);
  fmt::print("\n");
  table.print();
  printOutlineHint(rows);
}

void printBuffers(const kiln_descriptor& model, const MemoryPlan& plan, const LayerMemory& memory,
                  const LayerOutline& outline) {
  const auto typeOf = [](const kiln_buffer_report& buffer) {
    return fmt::format("{}{}", nameOf(toDType(buffer.dtype)), formatShape(shapeOf(buffer)));
  };
  std::vector<LayerItem> items;
  for (const kiln_buffer_report& buffer : plan.buffers) {
    if (buffer.bytes == 0) break;
    items.push_back({memory.bufferLayers[items.size()], buffer.source,
                     fmt::format("{} {} {}", buffer.bytes, typeOf(buffer), stemOf(buffer.name))});
  }
  std::vector<Repeats> rows = findRepeats(items, model, outline, kMostBuffersShown);
  if (rows.empty()) return;
  if (!outline.showsAll()) rows.resize(std::min(rows.size(), kMostBuffersShown));

  Table table(">><<<<", {"Largest buffers", "Count", "Type", "Holds", "Layer", "Source"});
  for (const Repeats& row : rows) {
    std::vector<std::string> names;
    for (const size_t item : row.items) names.emplace_back(plan.buffers[item].name);
    const kiln_buffer_report& first = plan.buffers[row.items.front()];
    table.add({formatBytes(first.bytes), formatRepeats(names.size()), typeOf(first), mergeNames(names),
               row.layer, row.source});
  }
  fmt::print("\n");
  table.print();
}

void printDevices(std::span<const kiln_device_report> devices) {
  Table table("<>>>>>", {"Device", "Params and state", "Inputs", "Outputs", "Workspace", "Total"});
  for (const kiln_device_report& device : devices) {
    table.add({device.name, formatBytes(device.state_bytes), formatBytes(device.input_bytes),
               formatBytes(device.output_bytes), formatBytes(device.workspace_bytes),
               formatBytes(totalBytesOf(device))});
  }
  fmt::print("\n");
  table.print();
}

void printRecomputations(const MemoryPlan& plan) {
  if (plan.recomputations().empty()) return;
  const auto percent = [](double share) { return fmt::format("{:.1f}%", 100 * share); };
  Table table("<>>", {"Recomputed", "Not kept", "Extra work"});
  for (const kiln_recomputation_report& line : plan.recomputations())
    table.add({line.source, formatBytes(line.bytes), percent(line.share)});
  table.add({"All lines", "", percent(plan.report.recomputed_share)});
  fmt::print("\n");
  table.print();
}

void printText(const kiln_descriptor& model, const kiln_entry& entry, const Dims& dims,
               const MemoryPlan& plan, const LayerOutline& outline) {
  std::vector<std::string> sizes;
  sizes.reserve(dims.size());
  for (size_t i = 0; i < dims.size(); ++i) sizes.push_back(fmt::format("{}={}", entry.dims[i].name, dims[i]));
  const kiln_memory_report& report = plan.report;
  Table table("<>>", {fmt::format("{}({})", entry.name, join(sizes)), "Size", "Bytes"});
  const auto add = [&](const char* name, int64_t bytes) {
    table.add({name, formatBytes(bytes), formatCount(bytes)});
  };
  add("Params and state", report.state_bytes);
  add("Inputs", report.input_bytes);
  add("Outputs", report.output_bytes);
  add("Workspace", report.workspace_bytes);
  add("Total", plan.totalBytes());
  table.add({});
  if (report.budget_bytes != INT64_MAX) add("Workspace budget", report.budget_bytes);
  add("Least budget that works", report.min_workspace_bytes);
  table.print();
  if (plan.devices().size() > 1) printDevices(plan.devices());
  const LayerMemory memory(model, entry, plan);
  printLayerMemory(memory, outline);
  printBuffers(model, plan, memory, outline);
  printLoops(plan.loops);
  printRecomputations(plan);
}

int printMemory(const CommandLine& line) {
  if (!line.has("max")) warnOfIdleOptions(line, {"replays"}, "it limits the search of --max");
  warnOfIdleOutlineOptions(line);
  const int64_t replays = line.integer("replays", 0).value_or(1);
  const CallLine call = readCallLine(line);
  const Model model(line, Model::Purpose::Report);
  const Arguments arguments = gatherArguments(line, model, call);
  const kiln_entry& entry = arguments.entry();
  const MemoryForecast forecast(model.descriptor(), entry, model.options(), arguments.bind(),
                                line.text("max"), replays);
  const MemoryPlan& plan = forecast.plan;
  const char* message = plan.report.message;
  // A plan that is too large for this machine is still an answer, unless a limit was asked about.
  const bool fails = plan.status != KILN_OK && (line.has("memory-budget") || line.has("max"));
  const int status = fails ? static_cast<int>(Fault::Memory) : 0;

  if (line.has("json")) {
    Json report = toJson(model.descriptor(), entry, forecast);
    if (fails) report.set("error", message).set("status", status);
    report.print();
  } else {
    Summary summary(model.descriptor());
    summary.addOutputs(model.descriptor(), entry, arguments.bind());
    const LayerOutline outline(summary, line);
    if (forecast.largest > 0)
      fmt::print("The largest {} that fits is {}.\n\n", line.text("max"), *forecast.largest);
    printText(model.descriptor(), entry, forecast.dims, plan, outline);
  }
  flushOutput();
  if (fails) {
    printError(message);
  } else if (plan.status != KILN_OK) {
    printWarning("the call does not fit in the memory that this machine has available");
  }
  return status;
}

}  // namespace

Command memoryCommand() {
  return {"memory",
          "MODEL [ENTRY] [T=500 x=x.npy ...]",
          "Report the memory that a call needs, without running it",
          {kInputsOption,
           {"max", "DIM", "find the largest size of this dim whose workspace fits the budget"},
           {"replays", "N", "with --max, how often a loop may be replayed (default 1)"},
           kDepthOption,
           kLayerOption,
           kAllOption},
          printMemory};
}

}  // namespace kiln::cli
