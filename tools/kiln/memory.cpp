#include <algorithm>

#include "runtime/model/memory_plan.h"
#include "runtime/text.h"
#include "tools/kiln/call_line.h"
#include "tools/kiln/commands.h"
#include "tools/kiln/output.h"

namespace kiln::cli {
namespace {

constexpr size_t kMostBuffersShown = 10;

Shape shapeOf(const kiln_buffer_report& buffer) { return {buffer.shape, buffer.shape + buffer.rank}; }

/// Sets the dim of `--max` to its largest size. If none works it is 1, and the plan for that says why.
std::optional<int64_t> maximize(const std::string& name, const Model& model, const Arguments& arguments,
                                Dims& dims) {
  const kiln_entry& entry = arguments.entry();
  const auto dim = indexOf(dimsOf(entry), name);
  if (!dim) throw Error(Fault::Usage, "--max: there is no dim {} in {}", quote(name), entry.signature);
  DimBinder binder = arguments.bind();
  if (binder.sizeOfDim(*dim)) throw Error(Fault::Usage, "--max {0}: the size of {0} is already fixed", name);
  binder.bindDim(*dim, 1, "--max");
  dims = binder.finish();
  const std::optional<int64_t> largest = largestDim(model.descriptor(), entry, model.options(), dims, *dim);
  dims[*dim] = largest.value_or(1);
  return largest;
}

void printBuffers(std::span<const kiln_buffer_report> buffers) {
  Table table("><<<", {"Largest buffers", "Type", "Holds", "Source"});
  for (const kiln_buffer_report& buffer : buffers.first(std::min(buffers.size(), kMostBuffersShown))) {
    table.add({formatBytes(buffer.bytes),
               fmt::format("{}{}", nameOf(toDType(buffer.dtype)), formatShape(shapeOf(buffer))), buffer.name,
               buffer.source});
  }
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
  add("Workspace budget", report.budget_bytes);
  add("Least budget that works", report.min_workspace_bytes);
  table.print();
  if (!plan.buffers.empty()) printBuffers(plan.buffers);
  printLoops(plan.loops);
}

Json& setSizes(Json& object, const MemoryPlan& plan) {
  return object.set("state_bytes", plan.report.state_bytes)
      .set("input_bytes", plan.report.input_bytes)
      .set("output_bytes", plan.report.output_bytes)
      .set("workspace_bytes", plan.report.workspace_bytes)
      .set("min_workspace_bytes", plan.report.min_workspace_bytes)
      .set("total_bytes", plan.totalBytes())
      .set("budget_bytes", plan.report.budget_bytes);
}

Json planToJson(const kiln_descriptor& model, const kiln_entry& entry, const Dims& dims,
                const MemoryPlan& plan) {
  Json sizes = Json::object();
  for (size_t i = 0; i < dims.size(); ++i) sizes.set(entry.dims[i].name, dims[i]);
  Json buffers = Json::array();
  for (const kiln_buffer_report& buffer : plan.buffers) {
    buffers.push(Json::object()
                     .set("bytes", buffer.bytes)
                     .set("dtype", nameOf(toDType(buffer.dtype)))
                     .set("shape", shapeOf(buffer))
                     .set("name", buffer.name)
                     .set("source", buffer.source));
  }
  // In a CPU build, all of a model's device names stand for the one CPU.
  Json device = Json::object().set("name", model.target);
  Json report =
      Json::object().set("entry", entry.name).set("dims", sizes).set("fits", plan.status == KILN_OK);
  return setSizes(report, plan)
      .set("threads", plan.report.threads)
      .set("buffers", buffers)
      .set("loops", toJson(plan.loops))
      .set("devices", Json::array().push(setSizes(device, plan)));
}

int printMemory(const CommandLine& line) {
  const CallLine call = readCallLine(line);
  const Model model(line, Model::Purpose::Report);
  const Arguments arguments = gatherArguments(line, model, call);
  const kiln_entry& entry = arguments.entry();
  Dims dims = line.has("max") ? Dims() : arguments.bind().finish();
  const auto largest = line.has("max") ? maximize(line.text("max"), model, arguments, dims) : std::nullopt;

  const MemoryPlan plan = planMemory(model.descriptor(), entry, model.options(), dims);
  const char* message = plan.report.message;
  if (plan.status != KILN_OUT_OF_MEMORY || plan.totalBytes() == INT64_MAX)
    throwIfFailed(plan.status, message);
  // A plan that is too large for this machine is still an answer, unless a limit was asked about.
  const bool fails = plan.status != KILN_OK && (line.has("memory-budget") || line.has("max"));
  const int status = fails ? static_cast<int>(Fault::Memory) : 0;

  if (line.has("json")) {
    Json report = planToJson(model.descriptor(), entry, dims, plan);
    if (line.has("max")) report.set("max", largest.value_or(0));
    if (fails) report.set("error", message).set("status", status);
    report.print();
  } else {
    if (largest) fmt::print("The largest {} that fits is {}.\n\n", line.text("max"), *largest);
    printText(entry, dims, plan);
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
  return {
      "memory",
      "MODEL [ENTRY] [T=500 x=x.npy ...]",
      "Report the memory that a call needs, without running it",
      {kInputsOption, {"max", "DIM", "find the largest size of this dim whose workspace fits the budget"}},
      printMemory};
}

}  // namespace kiln::cli
