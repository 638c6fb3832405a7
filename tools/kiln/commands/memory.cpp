#include <algorithm>

#include "runtime/model/memory_plan.h"
#include "runtime/text.h"
#include "tools/kiln/call_line.h"
#include "tools/kiln/commands/commands.h"
#include "tools/kiln/terminal/output.h"

namespace kiln::cli {
namespace {

constexpr size_t kMostBuffersShown = 10;

void printBuffers(std::span<const kiln_buffer_report> buffers) {
  Table table("><<<", {"Largest buffers", "Type", "Holds", "Source"});
  for (const kiln_buffer_report& buffer : buffers.first(std::min(buffers.size(), kMostBuffersShown))) {
    if (buffer.bytes == 0) break;
    table.add({formatBytes(buffer.bytes),
               fmt::format("{}{}", nameOf(toDType(buffer.dtype)), formatShape(shapeOf(buffer))), buffer.name,
               buffer.source});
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

void printText(const kiln_entry& entry, const Dims& dims, const MemoryPlan& plan) {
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
  if (report.workspace_bytes > 0) printBuffers(plan.buffers);
  printLoops(plan.loops);
  printRecomputations(plan);
}

int printMemory(const CommandLine& line) {
  if (!line.has("max")) warnOfIdleOptions(line, {"replays"}, "it limits the search of --max");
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
    if (forecast.largest > 0)
      fmt::print("The largest {} that fits is {}.\n\n", line.text("max"), *forecast.largest);
    printText(entry, forecast.dims, plan);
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
           {"replays", "N", "with --max, how often a loop may be replayed (default 1)"}},
          printMemory};
}

}  // namespace kiln::cli
