#include "runtime/model/weights.h"
#include "runtime/text.h"
#include "tools/kiln/call_line.h"
#include "tools/kiln/commands/commands.h"
#include "tools/kiln/numerical_checks.h"
#include "tools/kiln/overwriting.h"
#include "tools/kiln/stopwatch.h"
#include "tools/kiln/terminal/colour.h"
#include "tools/kiln/terminal/output.h"

namespace kiln::cli {
namespace {

struct Stats {
  double seconds;
  int64_t workspaceBytes;
  std::optional<int> threads;
  std::vector<kiln_loop_report> loops;
};

Stats runOnce(Instance& instance, const kiln_entry& entry, Call& call) {
  const Stopwatch watch;
  instance.run(call);
  const double seconds = watch.seconds();
  const kiln_stats stats = instance.stats();
  return {seconds,
          stats.workspace_bytes,
          cpuThreads(instance.descriptor(), stats.threads),
          {stats.loops, stats.loops + entry.loop_count}};
}

void printResultsAsText(const CommandLine& line, const Call& call, const Stats& stats) {
  const Painter paint(stdout);
  if (!line.has("output")) {
    for (const auto& [name, tensor] : call.results()) {
      fmt::print("{}: {} ={}{}\n", paint(Style::Strong, name), paint(Style::Number, tensor.formatType()),
                 tensor.shape().size() > 1 ? '\n' : ' ', formatTensor(tensor));
    }
  }
  if (!line.has("stats")) return;
  fmt::print("time {}, workspace {}{}\n", formatSeconds(stats.seconds), formatBytes(stats.workspaceBytes),
             stats.threads ? fmt::format(", threads {}", *stats.threads) : "");
  printLoops(stats.loops);
}

void printResultsAsJson(const CommandLine& line, const Call& call, const Stats& stats, Json& report) {
  if (line.has("output")) {
    report.set("output", line.text("output"));
  } else {
    Json results = Json::object();
    for (const auto& [name, tensor] : call.results()) results.set(name, toJson(tensor));
    report.set("results", results);
  }
  if (line.has("stats")) {
    report.set("seconds", stats.seconds)
        .set("workspace_bytes", stats.workspaceBytes)
        .set("loops", toJson(stats.loops));
    if (stats.threads) report.set("threads", *stats.threads);
  }
  report.print();
}

/// Prints the comparison or adds it to `report`, and gives whether the gradients agree.
bool compareGradients(const CommandLine& line, const kiln_entry& entry, const Inputs& inputs, Json& report) {
  const GradientComparison comparison(line, entry, inputs);
  const std::string fault = comparison.fault();
  report.set("gradient_checks", comparison.toJson());
  if (!line.has("json")) comparison.print();
  if (fault.empty()) return true;
  if (line.has("json")) report.set("error", fault).set("status", static_cast<int>(Fault::Input)).print();
  flushOutput();
  printError(fault);
  return false;
}

int run(const CommandLine& line) {
  if (line.has("allow-inf") && !line.has("check-nan"))
    throw Error(Fault::Usage, "--allow-inf needs --check-nan");
  const CallLine callLine = readCallLine(line);
  refuseOverwriting(line, {"output", "save-weights"}, callLine.files());
  const std::string weightsPath = savePath(line);
  const SaveScope scope = saveScope(line);
  const Model model(line, Model::Purpose::Call);
  const Arguments arguments = gatherArguments(line, model, callLine);
  const kiln_entry& entry = arguments.entry();
  if (line.has("output")) {
    checkOutputFormat(line.text("output"), entry.result_count);
    AtomicFile::checkWritable(line.text("output"));
  }

  const Dims dims = arguments.dims();
  Instance instance = model.open();
  instance.checkPlan(entry, dims);  // Before the arguments are read, which may take long.
  const Inputs inputs = arguments.read();
  Json report = Json::object();
  if (line.has("check-nan")) checkNans(line, entry, inputs);
  if (line.has("check-grad") && !compareGradients(line, entry, inputs, report))
    return static_cast<int>(Fault::Input);
  Call call = instance.prepare(entry, inputs);
  const Stats stats = runOnce(instance, entry, call);
  if (line.has("check-nan")) checkResultsForNans(entry, inputs, call, instance);

  // No file takes its place until everything else has succeeded.
  std::optional<AtomicFile> results;
  std::optional<AtomicFile> weights;
  if (line.has("output")) writeTensors(results.emplace(line.text("output")), call.results());
  if (!weightsPath.empty()) saveWeights(weights.emplace(weightsPath), instance, scope);
  line.has("json") ? printResultsAsJson(line, call, stats, report) : printResultsAsText(line, call, stats);
  flushOutput();
  if (results) results->commit();
  if (weights) weights->commit();
  return 0;
}

}  // namespace

Command runCommand() {
  return {"run",
          "MODEL [ENTRY] [x=x.npy lr=0.1 T=500 ...]",
          "Call an entry once",
          {kInputsOption,
           {"output,o", "FILE", "save the results by name instead of printing them"},
           kWeightsOption,
           kRenameOption,
           kPartialWeightsOption,
           {"save-weights", "FILE", "save params and state after the call, as safetensors"},
           kParamsOnlyOption,
           kSeedOption,
           {"stats", nullptr, "report the time, the workspace and each loop's schedule"},
           {"check-nan", nullptr, "stop at the first NaN or infinity, and name its line and step"},
           {"allow-inf", nullptr, "with --check-nan, stop only at a NaN"},
           {"check-grad", nullptr, "compare each gradient with finite differences"}},
          run};
}

}  // namespace kiln::cli
