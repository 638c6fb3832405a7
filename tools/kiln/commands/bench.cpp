#include "tools/kiln/commands/bench.h"

#include <algorithm>
#include <cmath>

#include "runtime/text.h"
#include "tools/kiln/call_line.h"
#include "tools/kiln/commands/commands.h"
#include "tools/kiln/profile.h"
#include "tools/kiln/stopwatch.h"
#include "tools/kiln/terminal/output.h"

namespace kiln::cli {
namespace {

constexpr double kWarmUpShare = 0.1;
/// Shorter calls are timed in groups, so that reading the clock does not count.
constexpr double kShortestSample = 20e-6;

struct Timing {
  double median;
  double least;
  int64_t calls;
};

/// Calls at least once, and returns how many times.
int64_t callFor(double seconds, Instance& instance, Call& call) {
  const Stopwatch watch;
  int64_t calls = 0;
  do {
    instance.run(call);
    ++calls;
  } while (watch.seconds() < seconds);
  return calls;
}

Timing measure(double seconds, Instance& instance, Call& call) {
  const Stopwatch warmUp;
  const auto warmCalls = static_cast<double>(callFor(kWarmUpShare * seconds, instance, call));
  const int64_t group = std::max<int64_t>(1, std::llround(kShortestSample * warmCalls / warmUp.seconds()));

  std::vector<double> samples;
  const Stopwatch total;
  do {
    const Stopwatch sample;
    for (int64_t i = 0; i < group; ++i) instance.run(call);
    samples.push_back(sample.seconds() / static_cast<double>(group));
  } while (total.seconds() < seconds);
  std::ranges::sort(samples);
  const double median = (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
  return {median, samples.front(), std::ssize(samples) * group};
}

struct Measurement {
  Timing timing;
  std::optional<Profile> profile;

  Json toJson() const {
    Json report = Json::object();
    report.set("median_seconds", timing.median).set("min_seconds", timing.least).set("calls", timing.calls);
    if (profile) report.set("kernels", profile->kernelsToJson()).set("layers", profile->layersToJson());
    return report;
  }
};

Measurement measureCalls(const Model& model, const kiln_entry& entry, Inputs inputs, double seconds,
                         bool profiles) {
  Instance instance = model.open();
  Call call = instance.prepare(entry, std::move(inputs));
  Measurement measured{measure(seconds, instance, call)};
  if (!profiles) return measured;
  // In calls of its own, since timing each kernel slows a call down.
  instance.setProfiling(true);
  const int64_t calls = callFor(seconds, instance, call);
  measured.profile.emplace(model.descriptor(), instance.stats(), calls, measured.timing.median);
  return measured;
}

int bench(const CommandLine& line) {
  if (!line.has("profile"))
    warnOfIdleOptions(line, {"depth", "layer", "all"}, "it shapes the tables of --profile");
  warnOfIdleOutlineOptions(line);
  const double seconds = line.nonNegative("seconds").value_or(0.5);
  const CallLine callLine = readCallLine(line);
  const Model model(line, Model::Purpose::Call);
  const kiln_entry& entry = model.entry(callLine.entry);
  const Arguments arguments = gatherArguments(line, model, callLine);
  Summary summary(model.descriptor());
  summary.addOutputs(model.descriptor(), entry, arguments.bind());
  const LayerOutline outline(summary, line);
  const Measurement measured = measureCalls(model, entry, arguments.read(), seconds, line.has("profile"));
  if (line.has("json")) {
    measured.toJson().print();
  } else {
    const Timing& timing = measured.timing;
    fmt::print("{}: median {}, fastest {}, over {} calls\n", entry.name, formatSeconds(timing.median),
               formatSeconds(timing.least), formatCount(timing.calls));
    if (measured.profile) measured.profile->print(outline);
  }
  return 0;
}

}  // namespace

Json profileAsJson(const Model& model, const kiln_entry& entry, Inputs inputs, double seconds) {
  return measureCalls(model, entry, std::move(inputs), seconds, true).toJson();
}

Command benchCommand() {
  return {"bench",
          "MODEL [ENTRY] [x=x.npy lr=0.1 T=500 ...]",
          "Time the calls of an entry",
          {kInputsOption,
           kWeightsOption,
           kRenameOption,
           kPartialWeightsOption,
           kSeedOption,
           {"seconds", "S", "how long to measure for (default: 0.5)"},
           {"profile", nullptr, "list time, GFLOP/s and GB/s by layer and by kernel"},
           kDepthOption,
           kLayerOption,
           kAllOption},
          bench};
}

}  // namespace kiln::cli
