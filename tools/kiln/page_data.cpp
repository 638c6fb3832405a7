#include "tools/kiln/page_data.h"

#include <algorithm>
#include <cmath>

#include "compiler/report/replays.h"
#include "runtime/model/summary.h"
#include "runtime/text.h"
#include "tools/kiln/commands/bench.h"
#include "tools/kiln/terminal/kernel_listing.h"
#include "tools/kiln/terminal/output.h"

namespace kiln::cli {
namespace {

constexpr int kBudgetsTried = 40;
constexpr int64_t kReplaysDrawn = 240;
constexpr double kSecondsMeasured = 0.5;

/// Numbers the lines of all the model's files in one run.
class LineNumbers {
 public:
  explicit LineNumbers(std::span<const report::Listing> sources) {
    int count = 0;
    for (const report::Listing& source : sources) {
      starts_[source.title] = count;
      count += std::ssize(source.lines);
    }
  }

  /// Twice the line's number, plus 1 for a derivative; or -1 for nowhere.
  int operator()(const report::Place& place) const {
    const auto start = starts_.find(place.file);
    return start == starts_.end() ? -1 : 2 * (start->second + place.line - 1) + (place.derivative ? 1 : 0);
  }

  std::vector<int> operator()(std::span<const report::CitedLine> lines) const {
    std::vector<int> places;
    for (const report::CitedLine& line : lines) places.push_back((*this)(line.place));
    return places;
  }

 private:
  std::map<std::string, int> starts_;
};

Json listingsToJson(std::span<const report::Listing> listings, const LineNumbers& number) {
  Json all = Json::array();
  for (const report::Listing& listing : listings) {
    Json lines = Json::array();
    for (const report::CitedLine& line : listing.lines) lines.push(line.text);
    all.push(Json::object()
                 .set("title", listing.title)
                 .set("language", listing.language)
                 .set("lines", lines)
                 .set("places", number(listing.lines)));
  }
  return all;
}

Json scheduleToJson(const MemoryPlan& plan) {
  Json replays = Json::array();
  for (const kiln_loop_report& loop : plan.loops) {
    Json runs = Json::array();
    for (const report::Replay& run : report::replaysOf(loop, kReplaysDrawn))
      runs.push(Json(std::vector{run.begin, run.stored, run.end, run.stepsBefore}).push(run.snapshots));
    replays.push(runs);
  }
  return Json::object()
      .set("workspace_bytes", plan.report.workspace_bytes)
      .set("loops", toJson(plan.loops))
      .set("replays", replays);
}

/// The plans for budgets from the least that works to no limit, wherever the loops' schedules change.
Json alternativesToJson(const kiln_descriptor& model, const InspectedCall& call, kiln_options options) {
  Json plans = Json::array();
  if (call.entry().loop_count == 0) return plans;
  const auto planWithin = [&](double budget) {
    options.memory_budget = static_cast<uint64_t>(std::ceil(budget));
    return planMemory(model, call.entry(), options, call.dims);
  };
  const double least = std::max(static_cast<double>(call.plan.report.min_workspace_bytes), 1.0);
  const double most = std::max(static_cast<double>(planWithin(0x1p62).report.workspace_bytes), least);
  std::vector<int64_t> lastSteps;
  for (int i = 0; i <= kBudgetsTried; ++i) {
    const MemoryPlan plan = planWithin(
        i == kBudgetsTried ? most : least * std::pow(most / least, static_cast<double>(i) / kBudgetsTried));
    std::vector<int64_t> steps;
    steps.reserve(plan.loops.size());
    for (const kiln_loop_report& loop : plan.loops) steps.push_back(loop.forward_steps);
    if (std::exchange(lastSteps, steps) != steps) plans.push(scheduleToJson(plan));
  }
  return plans;
}

/// Null unless the command line gives a call.
Json timesOf(const CommandLine& line, const InspectedCall& call) {
  if (readCallLine(line).values.empty() && !line.has("inputs")) return nullptr;
  std::vector<std::string> missing;
  bool hasData = false;
  for (const kiln_tensor& argument : argumentsOf(call.entry())) {
    hasData |= !call.arguments.wants(argument.name);
    if (call.arguments.wants(argument.name) && !argument.default_value) missing.emplace_back(argument.name);
  }
  for (size_t dim = 0; dim < call.dims.size(); ++dim) {
    if (call.isAssumed[dim]) missing.emplace_back(call.entry().dims[dim].name);
  }
  if (!missing.empty()) {
    if (hasData)
      printWarning(fmt::format("the page has no times, since nothing gives {}", listNames(missing)));
    return nullptr;
  }
  const Model model(line, Model::Purpose::Call);
  return profileAsJson(model, model.entry(call.entry().name), call.arguments.read(), kSecondsMeasured);
}

Json anatomyToJson(const report::EntryAnatomy& anatomy, const LineNumbers& number) {
  Json kernels = Json::array();
  for (const report::Kernel& kernel : anatomy.kernels)
    kernels.push(toJson(kernel)
                     .set("parent", kernel.parent)
                     .set("site", kernel.profileSite)
                     .set("places", number(kernel.sources)));
  const auto endName = [](report::Flow::End end) {
    return fmt::format("{}{}", "kar"[static_cast<int>(end.kind)], end.index);
  };
  Json flows = Json::array();
  for (const auto& [from, to, name] : anatomy.flows)
    flows.push(std::vector{endName(from), endName(to), name});
  Json buffers = Json::array();
  for (const report::PlacedBuffer& buffer : anatomy.buffers) {
    buffers.push(Json::object()
                     .set("name", buffer.name)
                     .set("type", buffer.type)
                     .set("place", number(buffer.place))
                     .set("device", buffer.device)
                     .set("offset", buffer.offset)
                     .set("bytes", buffer.bytes)
                     .set("copies", buffer.copies)
                     .set("first", buffer.first)
                     .set("last", buffer.last));
  }
  Json loops = Json::array();
  for (const report::Place& place : anatomy.loops) loops.push(number(place));
  return Json::object()
      .set("kernels", kernels)
      .set("flows", flows)
      .set("buffers", buffers)
      .set("loop_places", loops);
}

Json callToJson(const CommandLine& line, const kiln_descriptor& model, const InspectedCall& call,
                const LineNumbers& number) {
  const kiln_entry& entry = call.entry();
  Summary summary(model);
  summary.addOutputs(model, entry, call.arguments.bind());
  Json devices = Json::array();
  for (const kiln_device_report& device : call.plan.devices()) devices.push(device.name);
  Json dims = Json::array();
  for (size_t i = 0; i < call.dims.size(); ++i)
    dims.push(Json::object()
                  .set("name", entry.dims[i].name)
                  .set("size", call.dims[i])
                  .set("assumed", static_cast<bool>(call.isAssumed[i])));
  return anatomyToJson(call.anatomy, number)
      .set("name", entry.name)
      .set("signature", entry.signature)
      .set("dims", dims)
      .set("arguments", namesOf(argumentsOf(entry)))
      .set("results", namesOf(resultsOf(entry)))
      .set("devices", devices)
      .set("fault", call.plan.report.message)
      .set("plan", scheduleToJson(call.plan))
      .set("alternatives", alternativesToJson(model, call, instanceOptions(line)))
      .set("summary", toJson(summary))
      .set("times", timesOf(line, call));
}

}  // namespace

Json pageData(const CommandLine& line, const Inspection& inspection) {
  const kiln_descriptor& model = inspection.descriptor();
  const std::vector<report::Listing> sources = inspection.sources();
  const LineNumbers number(sources);
  Json entries = Json::array();
  for (const InspectedCall& call : inspectCalls(line, inspection))
    entries.push(callToJson(line, model, call, number));
  return Json::object()
      .set("model", modelPath(line))
      .set("version", model.kiln_version)
      .set("target", isForGpus(model) ? model.target : model.cpu)
      .set("sources", listingsToJson(sources, number))
      .set("stages", listingsToJson(inspection.stages(), number))
      .set("products", listingsToJson(inspection.products(), number))
      .set("passes", toJson(inspection.passes()))
      .set("entries", entries);
}

Json toJson(std::span<const PassReport> passes) {
  Json all = Json::array();
  for (const auto& [name, seconds, operations] : passes)
    all.push(Json::object().set("name", name).set("seconds", seconds).set("operations", operations));
  return all;
}

}  // namespace kiln::cli
