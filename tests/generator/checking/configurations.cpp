#include "tests/generator/checking/configurations.h"

#include <algorithm>

#include "compiler/autodiff/expand_gradients.h"
#include "compiler/driver/compile.h"
#include "compiler/driver/pipeline.h"
#include "compiler/frontend/frontend.h"
#include "compiler/support/device_error.h"
#include "compiler/toolchain/nvrtc.h"
#include "tests/cuda/standin_options.h"
#include "tests/generator/checking/built_code.h"
#include "tests/generator/checking/finite_differences.h"
#include "tests/generator/writing/loops.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/shrunk_thresholds.h"

namespace kiln::generator {
namespace {

constexpr const char* kModelName = "random.kiln";
constexpr Thresholds kUsual;

void checkDerivatives(const Batch& batch, Counts& counts) {
  // An entry's first trial is its cheapest.
  for (size_t i = 0; i < batch.trials.size(); ++i)
    if (i == 0 || batch.trials[i].entry != batch.trials[i - 1].entry)
      checkFiniteDifferences(batch.trials[i], counts);
}

/// What a planner might choose if memory were short.
Inputs withTightPlan(const ir::Function& function, Inputs inputs) {
  Dims& symbols = inputs.dims;
  symbols.insert({{ir::kWorkersSymbol, 3},
                  {ir::kQuotaSymbol, 4096},
                  {ir::kReplaysSymbol, function.stretchCount},
                  {ir::kLeanSymbol, 1}});
  for (const ir::Tape& tape : function.tapes) {
    if (tape.segment.empty() || tape.pin.every > 0 || tape.pin.slots > 0) continue;
    const int64_t steps = ir::isUnbounded(tape.steps)
                              ? kMostOpenSteps
                              : std::max<int64_t>(interpreter::evaluate(tape.steps, symbols), 1);
    const int64_t segment = symbols[tape.segment] = 1 + steps / 5;
    symbols[tape.slots] = std::min<int64_t>((steps - 1) / segment, 2);
  }
  return inputs;
}

void checkPassesFor(const Target& target, const Batch& batch, Counts& counts) {
  ir::Module module = frontend::loadText(kModelName, batch.text);
  driver::runPipeline(module, {.target = target, .verifyEachPass = true});
  for (const Trial& trial : batch.trials) {
    const ir::Function& function = module.functions[trial.entry];
    const bool isTight = trial.inputs.dims.at("M") % 2 == 1;
    trial.judge(interpret(function, isTight ? withTightPlan(function, trial.inputs) : trial.inputs),
                isTight ? "with a tight plan" : "with an ample plan", counts);
  }
}

template <const Thresholds& thresholds, TargetKind kind = TargetKind::Cpu>
void checkPasses(const Batch& batch, Counts& counts) {
  checkPassesFor({kind, thresholds}, batch, counts);
}

void checkBuild(const Batch& batch, const CompileOptions& options, Counts& counts,
                const std::optional<Thresholds>& thresholds = {}) {
  const auto build = [&](const std::string& path) {
    CompiledModel({kModelName, batch.text}, options, thresholds).writeLibrary(path, {.writeHeader = false});
    return runtime::Library(path);
  };
  const runtime::Library library = build(ScratchFolder() / "librandom.so");
  for (const Trial& trial : batch.trials) checkBuiltCode(library, trial, counts);
}

constexpr Configuration kConfigurations[] = {
    {"derivatives", 1, checkDerivatives},
    {"passes", 1, checkPasses<kUsual>},
    {"passes-shrunk", 1, checkPasses<kShrunk>},
    {"passes-cuda", 4,
     [](const Batch& batch, Counts& counts) { checkPassesFor(Target::cuda(), batch, counts); }},
    {"passes-cuda-shrunk", 4, checkPasses<kShrunk, TargetKind::Cuda>},
    {"cpu", 1, [](const Batch& batch, Counts& counts) { checkBuild(batch, {}, counts); }},
    {"cpu-shrunk", 1, [](const Batch& batch, Counts& counts) { checkBuild(batch, {}, counts, kShrunk); }},
    {"cpu-O0", 16,
     [](const Batch& batch, Counts& counts) { checkBuild(batch, {.optimize = false}, counts); }},
#ifdef __x86_64__
    {"cpu-narrow", 32,
     [](const Batch& batch, Counts& counts) { checkBuild(batch, {.cpu = "x86-64-v2"}, counts); }},
#endif
    {"cuda", 16, [](const Batch& batch, Counts& counts) { checkBuild(batch, forStandIn(), counts); }},
    {"cuda-shrunk", 16,
     [](const Batch& batch, Counts& counts) { checkBuild(batch, forStandIn(), counts, kShrunkPasses); }},
};

constexpr size_t kCudaConfigurations = 2;  // They come last.

bool hasNvrtc() try {
  toolchain::nvrtcInfo();
  return true;
} catch (const DeviceError&) {
  return false;
}

}  // namespace

Batch::Batch(std::span<const Program> programs)
    : text(modelText(programs)), reference(frontend::loadText(kModelName, text)) {
  for (size_t entry = 0; entry < programs.size(); ++entry) {
    autodiff::expandGradients(reference.functions[entry]);
    for (const Dims& dims : programs[entry].calls)
      trials.emplace_back(reference, entry, programs[entry].seed, dims);
  }
}

std::span<const Configuration> configurations() {
  return std::span(kConfigurations)
      .first(std::size(kConfigurations) - (hasNvrtc() ? 0 : kCudaConfigurations));
}

Configuration configurationNamed(std::string_view name) {
  for (const Configuration& configuration : kConfigurations)
    if (configuration.name == name) return {configuration.name, 1, configuration.check};
  throw OptionError("there is no configuration `{}`", name);
}

}  // namespace kiln::generator
