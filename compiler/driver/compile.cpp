#include "compiler/driver/compile.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "compiler/checks/gradient_check.h"
#include "compiler/driver/library_writer.h"
#include "compiler/driver/loading.h"
#include "compiler/driver/pipeline.h"
#include "compiler/driver/variant.h"
#include "compiler/frontend/frontend.h"
#include "compiler/passes/tally_metrics.h"
#include "compiler/report/signature.h"
#include "compiler/support/threads.h"
#include "runtime/model/name_patterns.h"
#include "runtime/text.h"

namespace kiln {
namespace {

std::vector<std::string> filesOf(const ir::Module& module) {
  std::vector<std::string> files;
  for (const auto& source : module.sources) {
    if (!source->isEmbedded()) files.push_back(source->name());
  }
  return files;
}

/// A pattern names params, or layers that hold them.
bool freezes(const std::string& pattern, std::string_view param) {
  return runtime::matchPattern(pattern, param) || runtime::matchPattern(pattern + ".*", param);
}

void checkFrozen(const ir::Module& module, std::span<const std::string> patterns) {
  std::vector<std::string> params;
  for (const ir::StoredTensor& tensor : module.stored) {
    if (tensor.trainable) params.push_back(tensor.name);
  }
  for (const std::string& pattern : patterns) {
    if (std::ranges::any_of(params, [&](const std::string& param) { return freezes(pattern, param); }))
      continue;
    throw OptionError("--freeze {}: that matches no param; the nearest are {}", pattern,
                      runtime::listNames(runtime::nearestNames(pattern, params)));
  }
}

}  // namespace

ir::Module driver::load(const ModelSource& source, const CompileOptions& options) {
  const auto isFrozen = [&](std::string_view param) {
    return std::ranges::any_of(options.frozen,
                               [&](const std::string& pattern) { return freezes(pattern, param); });
  };
  const frontend::Options settings = {options.defines, options.includeDirectories, options.dims, isFrozen};
  ir::Module module = source.text ? frontend::loadText(source.path, *source.text, settings)
                                  : frontend::loadFile(source.path, settings);
  checkFrozen(module, options.frozen);
  for (ir::Function& function : module.functions)
    if (function.name == options.validation) passes::tallyMetrics(function);
  return module;
}

ir::Module driver::translate(const ModelSource& source, const CompileOptions& options, const Target& target,
                             const std::function<void(std::string_view, const ir::Module&)>& afterStage,
                             std::string_view lastPass) {
  ir::Module module = load(source, options);
  afterStage(kFrontendStage, module);
  if (lastPass == kFrontendStage) return module;
  runPipeline(module, {target, options.optimize, options.check, options.verify, lastPass,
                       [&](const Pass& pass) { afterStage(pass.name, module); }});
  return module;
}

CheckedModel check(const ModelSource& source, const CompileOptions& options) {
  std::ignore = driver::Platform(options);  // It refuses the options that a build would.
  return driver::onLargeStack(source.path, [&] {
    const ir::Module module = driver::load(source, options);
    CheckedModel model = {.files = filesOf(module)};
    for (const ir::Function& function : module.functions)
      model.signatures.push_back(report::signatureOf(function));
    return model;
  });
}

std::vector<checks::CheckedGradient> checkedGradients(const ModelSource& source,
                                                      const CompileOptions& options, int entry) {
  return driver::onLargeStack(
      source.path, [&] { return checks::checkGradients(driver::load(source, options).functions.at(entry)); });
}

std::vector<std::string_view> passNames() {
  std::vector<std::string_view> names = {driver::kFrontendStage};
  for (const driver::Pass& pass : driver::pipeline()) names.push_back(pass.name);
  return names;
}

struct CompiledModel::Parts {
  Parts(const ModelSource& source, const CompileOptions& options, const std::optional<Thresholds>& thresholds)
      : platform(options) {
    if (thresholds) platform.target.thresholds = *thresholds;
    module = driver::translate(source, options, platform.target,
                               [&](std::string_view stage, const ir::Module&) { clock.finish(stage); });
    files = filesOf(module);
    for (const auto& instructions : platform.instructionSets)
      variants.emplace_back(module, instructions, options.optimize, platform);
    clock.finish("schedule");
    description.emplace(variantForHost().describe(module, "", {}));
    clock.finish("plan");
  }

  /// The one that the library would choose here.
  const driver::Variant& variantForHost() const {
    const int level = toolchain::instructionSetsFor("native").front().level;
    return *std::find_if(variants.begin(), variants.end() - 1, [&](const driver::Variant& variant) {
      return variant.instructions().level <= level;
    });
  }

  driver::Platform platform;
  driver::StageClock clock;
  ir::Module module;
  std::vector<std::string> files;
  std::vector<driver::Variant> variants;
  std::optional<report::Description> description;
};

CompiledModel::CompiledModel(const ModelSource& source, const CompileOptions& options,
                             const std::optional<Thresholds>& thresholds)
    : parts_(driver::onLargeStack(source.path,
                                  [&] { return std::make_unique<Parts>(source, options, thresholds); })) {}

CompiledModel::CompiledModel(CompiledModel&&) noexcept = default;
CompiledModel& CompiledModel::operator=(CompiledModel&&) noexcept = default;
CompiledModel::~CompiledModel() = default;

const kiln_descriptor& CompiledModel::descriptor() const { return parts_->description->descriptor(); }

const std::vector<std::string>& CompiledModel::files() const { return parts_->files; }

const std::vector<StageTime>& CompiledModel::times() const { return parts_->clock.times(); }

void CompiledModel::writeLibrary(const std::string& path, const LibraryOptions& options) {
  parts_->clock.restart();
  runOnLargeStack([&] {
    driver::writeLibrary(parts_->module, parts_->platform, parts_->variants, path, options, parts_->clock);
  });
}

ToolchainInfo toolchainInfo() {
  const toolchain::InstructionSet native = toolchain::instructionSetsFor("native").front();
  return {std::string(report::kilnVersion()), toolchain::llvmVersion(),
          fmt::format("{} ({})", native.name(), native.tuning), toolchain::hostFeatures()};
}

}  // namespace kiln
