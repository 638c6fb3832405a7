#include "tools/kiln/commands/bench.h"

#include <algorithm>
#include <cmath>

#include "runtime/files/number.h"
#include "runtime/text.h"
#include "tools/kiln/call_line.h"
#include "tools/kiln/commands/commands.h"
#include "tools/kiln/stopwatch.h"
#include "tools/kiln/terminal/output.h"

namespace kiln::cli {
namespace {

constexpr double kWarmUpShare = 0.1;
/// Shorter calls are timed in groups, so that reading the clock does not count.
constexpr double kShortestSample = 20e-6;
constexpr size_t kMostKernelsShown = 25;

struct Timing {
  double median;
  double least;
  int64_t calls;
};

struct KernelTime {
  const kiln_kernel* kernel;
  int index;       ///< Among the entry's.
  double seconds;  ///< For each call, as are the rest.
  double runs;
  double flops;
  double bytes;

  /// Billions of something for each second.
  double rateOf(double amount) const { return seconds > 0 ? amount / seconds * 1e-9 : 0; }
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

/// In calls of its own, since timing each kernel slows a call down.
std::vector<KernelTime> profile(double seconds, Instance& instance, const kiln_entry& entry, Call& call) {
  instance.setProfiling(true);
  const auto calls = static_cast<double>(callFor(seconds, instance, call));
  const kiln_stats stats = instance.stats();
  std::vector<KernelTime> times;
  for (int i = 0; i < entry.kernel_count; ++i) {
    const kiln_kernel_time& time = stats.kernels[i];
    if (time.runs == 0) continue;
    const kiln_kernel_work work = stats.work != nullptr ? stats.work[i] : kiln_kernel_work{};
    const double runs = static_cast<double>(time.runs) / calls;
    times.push_back({&entry.kernels[i], i, static_cast<double>(time.nanoseconds) * 1e-9 / calls, runs,
                     runs * static_cast<double>(work.flops), runs * static_cast<double>(work.bytes)});
  }
  std::ranges::sort(times, std::greater(), &KernelTime::seconds);
  return times;
}

double totalSeconds(std::span<const KernelTime> times) {
  double total = 0;
  for (const KernelTime& time : times) total += time.seconds;
  return total;
}

/// Kernel times are means, so they include interruptions that a median leaves out, and the clock's own cost.
void fitInto(double callSeconds, std::span<KernelTime> times) {
  const double total = totalSeconds(times);
  if (total <= callSeconds) return;
  for (KernelTime& time : times) time.seconds *= callSeconds / total;
}

std::string formatRate(double rate) { return rate > 0 ? fmt::format("{:.2f}", rate) : "-"; }

void printProfile(std::span<const KernelTime> times) {
  const double total = totalSeconds(times);
  Table table("<<>>>>>", {"Kernel", "Source", "Runs", "Time per call", "Share", "GFLOP/s", "GB/s"});
  for (const KernelTime& time : times.first(std::min(times.size(), kMostKernelsShown))) {
    table.add({time.kernel->name, time.kernel->source, formatCount(std::llround(time.runs)),
               formatSeconds(time.seconds), fmt::format("{:.1f}%", 100 * time.seconds / total),
               formatRate(time.rateOf(time.flops)), formatRate(time.rateOf(time.bytes))});
  }
  fmt::print("\n");
  table.print();
  if (times.size() > kMostKernelsShown)
    fmt::print("and {} more, which --json lists\n", times.size() - kMostKernelsShown);
}

Json profileToJson(std::span<const KernelTime> times) {
  Json kernels = Json::array();
  for (const KernelTime& time : times) {
    kernels.push(Json::object()
                     .set("name", time.kernel->name)
                     .set("index", time.index)
                     .set("source", time.kernel->source)
                     .set("runs", time.runs)
                     .set("seconds", time.seconds)
                     .set("flops", time.flops)
                     .set("bytes", time.bytes)
                     .set("gflops_per_second", time.rateOf(time.flops))
                     .set("gigabytes_per_second", time.rateOf(time.bytes)));
  }
  return kernels;
}

struct Measurement {
  Timing timing;
  std::optional<std::vector<KernelTime>> kernels;

  Json toJson() const {
    Json report = Json::object();
    report.set("median_seconds", timing.median).set("min_seconds", timing.least).set("calls", timing.calls);
    if (kernels) report.set("kernels", profileToJson(*kernels));
    return report;
  }
};

Measurement measureCalls(const Model& model, const kiln_entry& entry, Inputs inputs, double seconds,
                         bool profiles) {
  Instance instance = model.open();
  Call call = instance.prepare(entry, std::move(inputs));
  Measurement measured{measure(seconds, instance, call)};
  if (profiles)
    fitInto(measured.timing.median, measured.kernels.emplace(profile(seconds, instance, entry, call)));
  return measured;
}

int bench(const CommandLine& line) {
  const double seconds = line.nonNegative("seconds").value_or(0.5);
  const CallLine callLine = readCallLine(line);
  const Model model(line, Model::Purpose::Call);
  const kiln_entry& entry = model.entry(callLine.entry);
  const Measurement measured =
      measureCalls(model, entry, gatherArguments(line, model, callLine).read(), seconds, line.has("profile"));
  if (line.has("json")) {
    measured.toJson().print();
  } else {
    const Timing& timing = measured.timing;
    fmt::print("{}: median {}, fastest {}, over {} calls\n", entry.name, formatSeconds(timing.median),
               formatSeconds(timing.least), formatCount(timing.calls));
    if (measured.kernels) printProfile(*measured.kernels);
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
           {"profile", nullptr, "list time, GFLOP/s and GB/s by kernel and source line"}},
          bench};
}

}  // namespace kiln::cli
