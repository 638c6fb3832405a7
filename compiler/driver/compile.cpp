#include "compiler/driver/compile.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/driver/excerpt.h"
#include "compiler/driver/gpu_images.h"
#include "compiler/driver/library_writer.h"
#include "compiler/driver/pipeline.h"
#include "compiler/driver/variant.h"
#include "compiler/frontend/frontend.h"
#include "compiler/ir/printer.h"
#include "compiler/report/signature.h"
#include "compiler/support/threads.h"

namespace kiln {
namespace {

constexpr std::string_view kFrontendStage = "frontend";

/// Every stage runs in here, so the depth of a model's nesting is never limited by the caller's stack.
template <class Work>
auto onLargeStack(const ModelSource& source, Work work) {
  std::optional<decltype(work())> result;
  try {
    runOnLargeStack([&] { result.emplace(work()); });
  } catch (const ir::SizeOverflow& overflow) {
    throw Diagnostic({}, "in {}, {}", source.path, overflow.what());
  }
  return std::move(*result);
}

ir::Module load(const ModelSource& source, const CompileOptions& options) {
  const frontend::Options settings = {options.defines, options.includeDirectories, options.dims};
  return source.text ? frontend::loadText(source.path, *source.text, settings)
                     : frontend::loadFile(source.path, settings);
}

std::vector<std::string> filesOf(const ir::Module& module) {
  std::vector<std::string> files;
  for (const auto& source : module.sources) {
    if (source->name() != "<prelude>") files.push_back(source->name());
  }
  return files;
}

std::string inspectIr(const ModelSource& source, const CompileOptions& options,
                      const std::string& afterPass) {
  const std::vector<std::string_view> names = passNames();
  if (!afterPass.empty() && std::find(names.begin(), names.end(), afterPass) == names.end()) {
    throw OptionError("there is no pass `{}`; the passes are {}", afterPass, fmt::join(names, ", "));
  }
  ir::Module module = load(source, options);
  if (afterPass != kFrontendStage)
    driver::runPipeline(
        module, {options.optimize, options.verify, afterPass, {}, driver::Target(options).isForGpus()});
  return ir::toString(module);
}

std::string inspectCode(const ModelSource& source, const CompileOptions& options,
                        const InspectOptions& what) {
  const driver::Target target(options);
  ir::Module module = load(source, options);
  driver::runPipeline(
      module,
      {.optimize = options.optimize, .verifyEachPass = options.verify, .isForGpus = target.isForGpus()});
  const driver::Variant variant(module, target.instructionSets.front(), options.optimize, target.isForGpus());
  if (what.form == Form::Ptx) return driver::annotatedPtx(variant, target);
  const toolchain::Unit unit = variant.kernels(1).at(0);
  const auto product = what.form == Form::Llvm ? toolchain::Product::LlvmIr : toolchain::Product::Assembly;
  const std::string text = what.form == Form::Cuda  ? variant.gpuKernels().text
                           : what.form == Form::Cpp ? unit.text
                                                    : compile(unit, product);
  return what.kernel.empty() ? text : driver::excerptKernel(text, what.kernel);
}

}  // namespace

CheckedModel check(const ModelSource& source, const CompileOptions& options) {
  return onLargeStack(source, [&] {
    const ir::Module module = load(source, options);
    CheckedModel model = {.files = filesOf(module)};
    for (const ir::Function& function : module.functions)
      model.signatures.push_back(report::signatureOf(function));
    return model;
  });
}

std::string inspect(const ModelSource& source, const CompileOptions& options, const InspectOptions& what) {
  if (what.form == Form::Ir && !what.kernel.empty())
    throw OptionError("the IR has no kernels yet; emit cpp, llvm or asm to see one");
  if (what.form != Form::Ir && !what.afterPass.empty())
    throw OptionError("only the IR can be shown after a pass");
  return onLargeStack(source, [&] {
    return what.form == Form::Ir ? inspectIr(source, options, what.afterPass)
                                 : inspectCode(source, options, what);
  });
}

std::vector<std::string_view> passNames() {
  std::vector<std::string_view> names = {kFrontendStage};
  for (const driver::Pass& pass : driver::pipeline()) names.push_back(pass.name);
  return names;
}

struct CompiledModel::Parts {
  Parts(const ModelSource& source, const CompileOptions& options) : target(options) {
    module = load(source, options);
    files = filesOf(module);
    clock.finish(kFrontendStage);
    driver::runPipeline(module, {.optimize = options.optimize,
                                 .verifyEachPass = options.verify,
                                 .afterEachPass = [&](const driver::Pass& pass) { clock.finish(pass.name); },
                                 .isForGpus = target.isForGpus()});
    for (const auto& instructions : target.instructionSets)
      variants.emplace_back(module, instructions, options.optimize, target.isForGpus());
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

  driver::Target target;
  driver::StageClock clock;
  ir::Module module;
  std::vector<std::string> files;
  std::vector<driver::Variant> variants;
  std::optional<report::Description> description;
};

CompiledModel::CompiledModel(const ModelSource& source, const CompileOptions& options)
    : parts_(onLargeStack(source, [&] { return std::make_unique<Parts>(source, options); })) {}

CompiledModel::CompiledModel(CompiledModel&&) noexcept = default;
CompiledModel& CompiledModel::operator=(CompiledModel&&) noexcept = default;
CompiledModel::~CompiledModel() = default;

const kiln_descriptor& CompiledModel::descriptor() const { return parts_->description->descriptor(); }

const std::vector<std::string>& CompiledModel::files() const { return parts_->files; }

const std::vector<StageTime>& CompiledModel::times() const { return parts_->clock.times(); }

void CompiledModel::writeLibrary(const std::string& path, const LibraryOptions& options) {
  parts_->clock.restart();
  runOnLargeStack([&] {
    driver::writeLibrary(parts_->module, parts_->target, parts_->variants, path, options, parts_->clock);
  });
}

ToolchainInfo toolchainInfo() {
  const toolchain::InstructionSet native = toolchain::instructionSetsFor("native").front();
  return {std::string(report::kilnVersion()), toolchain::llvmVersion(),
          fmt::format("{} ({})", native.name(), native.tuning), toolchain::hostFeatures()};
}

}  // namespace kiln
