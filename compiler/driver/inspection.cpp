#include "compiler/driver/inspection.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/codegen/kernels.h"
#include "compiler/driver/excerpt.h"
#include "compiler/driver/gpu_images.h"
#include "compiler/driver/loading.h"
#include "compiler/driver/stage_clock.h"
#include "compiler/driver/variant.h"
#include "compiler/ir/printer.h"
#include "compiler/ir/walk.h"
#include "compiler/report/data_flow.h"
#include "compiler/report/kernel_list.h"
#include "compiler/report/listings.h"
#include "compiler/report/planned_call.h"
#include "compiler/toolchain/formatter.h"

namespace kiln {
namespace {

/// The first pass after differentiation that leaves nothing unused.
constexpr std::string_view kDifferentiatedStage = "dead-code";

/// Of code with directives. Clang takes seconds over more, and a page should be quick to make.
constexpr int64_t kMostLinesAssembled = 6000;

int64_t countOperations(const ir::Module& module) {
  int64_t count = 0;
  for (const ir::Function& function : module.functions)
    ir::forEachNode(*function.body, [&](const ir::Node&) { ++count; });
  return count;
}

std::string inspectIr(const ModelSource& source, const CompileOptions& options,
                      const std::string& afterPass) {
  const std::vector<std::string_view> names = passNames();
  if (!afterPass.empty() && std::find(names.begin(), names.end(), afterPass) == names.end()) {
    throw OptionError("there is no pass `{}`; the passes are {}", afterPass, fmt::join(names, ", "));
  }
  const Target target = driver::Platform(options).target;
  return ir::toString(driver::translate(source, options, target, [](auto&&...) {}, afterPass));
}

}  // namespace

struct Inspection::Parts {
  Parts(const ModelSource& source, const CompileOptions& options) : path(source.path), platform(options) {
    module = driver::translate(source, options, platform.target,
                               [&](std::string_view stage, const ir::Module& made) { finish(stage, made); });
    variant.emplace(module, platform.instructionSets.front(), options.optimize, platform);
    finish("schedule", module);
    stages.push_back({"optimized", "ir", report::citeIr(module)});
    functions = codegen::kernelFunctions(variant->program(), variant->symbolPrefix());
    description.emplace(variant->describe(module, "", {}));
  }

  void finish(std::string_view stage, const ir::Module& made) {
    clock.finish(stage);
    passes.push_back({std::string(stage), clock.times().back().seconds, countOperations(made)});
    if (stage == driver::kFrontendStage) stages.push_back({"as written", "ir", report::citeIr(made)});
    if (stage == kDifferentiatedStage) stages.push_back({"differentiated", "ir", report::citeIr(made)});
    clock.restart();
  }

  std::vector<report::Kernel> kernelsOf(int index, const std::function<int64_t(int symbol)>& valueOf) const {
    const schedule::Entry& entry = variant->program().entries[index];
    return report::listKernels(
        module, module.functions[index], entry,
        {variant->entrySymbols()[index],
         [&](const schedule::Launch& launch) { return functions.at(launch.number); },
         [&](const std::string& symbol) {
           return valueOf(std::ranges::find(entry.symbols, symbol) - entry.symbols.begin());
         }});
  }

  toolchain::Unit hostCode(codegen::Citations citations) const {
    codegen::TablePool tables;
    return variant->kernels(tables, 1, citations).at(0);
  }

  std::string text(Form form) const {
    if (form == Form::Cuda) return variant->gpuKernels().text;
    if (form == Form::Ptx) return driver::annotatedPtx(*variant, platform);
    const toolchain::Unit unit = hostCode(codegen::Citations::Comments);
    if (form == Form::Cpp) return unit.text;
    return compile(unit, form == Form::Llvm ? toolchain::Product::LlvmIr : toolchain::Product::Assembly);
  }

  std::vector<report::CitedLine> assemblyOf(const toolchain::Unit& unit) const {
    if (std::ranges::count(unit.text, '\n') > kMostLinesAssembled)
      return {{"Too long for this page: see `kiln inspect --emit asm`."}};
    return report::citeAssembly(compile(unit, toolchain::Product::Assembly), module);
  }

  /// A name that no kernel has may still be part of a symbol.
  std::vector<std::string> functionsNamed(const std::string& name) const {
    std::vector<std::string> named;
    for (size_t entry = 0; entry < module.functions.size(); ++entry) {
      for (const report::Kernel& kernel : kernelsOf(entry, [](int) { return 1; })) {
        if (kernel.answersTo(name)) named.push_back(kernel.function);
      }
    }
    return named.empty() ? std::vector{name} : named;
  }

  std::string path;
  driver::Platform platform;
  driver::StageClock clock;
  ir::Module module;
  std::vector<PassReport> passes;
  std::vector<report::Listing> stages;
  std::optional<driver::Variant> variant;
  std::unordered_map<int, std::string> functions;
  std::optional<report::Description> description;
};

Inspection::Inspection(const ModelSource& source, const CompileOptions& options)
    : parts_(driver::onLargeStack(source.path, [&] { return std::make_unique<Parts>(source, options); })) {}

Inspection::~Inspection() = default;

const kiln_descriptor& Inspection::descriptor() const { return parts_->description->descriptor(); }

const std::vector<PassReport>& Inspection::passes() const { return parts_->passes; }

const std::vector<report::Listing>& Inspection::stages() const { return parts_->stages; }

std::vector<report::Listing> Inspection::sources() const {
  std::vector<report::Listing> listings;
  for (const auto& file : parts_->module.sources) {
    // What Kiln's own files do is charged to its callers, and a file of weights has no text.
    if (!file->isEmbedded() && !file->text().empty()) listings.push_back(report::citeSource(*file));
  }
  return listings;
}

std::vector<report::Listing> Inspection::products() const {
  return driver::onLargeStack(parts_->path, [&]() -> std::vector<report::Listing> {
    const auto listed = [](const std::string& title, const std::string& code) {
      return report::Listing{title, "cpp", report::citeCode(toolchain::formatCode(code))};
    };
    const driver::Variant& variant = *parts_->variant;
    const toolchain::Unit unit = parts_->hostCode(codegen::Citations::Directives);
    if (parts_->platform.target.kind == TargetKind::Cuda)
      return {listed("CUDA", variant.gpuKernels(codegen::Citations::Directives).text),
              listed("host C++", unit.text)};
    return {listed("C++", unit.text), {"assembly", "asm", parts_->assemblyOf(unit)}};
  });
}

report::EntryAnatomy Inspection::anatomy(int entry, const std::vector<int64_t>& dims,
                                         const kiln_memory_report& plan) const {
  return driver::onLargeStack(parts_->path, [&] {
    const report::PlannedCall call(descriptor().entries[entry], dims, plan.budget_bytes, plan.threads);
    const schedule::Entry& scheduled = parts_->variant->program().entries[entry];
    report::EntryAnatomy anatomy{parts_->kernelsOf(entry, [&](int symbol) { return call.symbol(symbol); }),
                                 report::traceFlows(scheduled), call.buffers(scheduled.layout.workspace)};
    for (const ir::Tape& tape : parts_->module.functions[entry].tapes)
      anatomy.loops.push_back(report::placeOf(tape.origin));
    return anatomy;
  });
}

std::string Inspection::code(Form form, const std::string& kernel) const {
  return driver::onLargeStack(parts_->path, [&] {
    std::string text = parts_->text(form);
    if (!kernel.empty()) {
      std::vector<std::string> names = parts_->functionsNamed(kernel);
      if (form == Form::Cuda)
        std::ranges::copy(driver::partsCalledIn(driver::excerptFunctions(text, names)),
                          std::back_inserter(names));
      text = driver::excerptFunctions(text, names);
    }
    if (text.empty()) {
      throw OptionError("there is no kernel `{}`{}; `--emit kernels` lists them", kernel,
                        parts_->platform.target.kind == TargetKind::Cuda
                            ? " in this form, which is either the host's or the GPU's"
                            : "");
    }
    return form == Form::Cpp || form == Form::Cuda ? toolchain::formatCode(text) : text;
  });
}

std::string inspect(const ModelSource& source, const CompileOptions& options, const InspectOptions& what) {
  if (what.form == Form::Ir && !what.kernel.empty())
    throw OptionError("the IR has no kernels yet; emit cpp, llvm or asm to see one");
  if (what.form != Form::Ir && !what.afterPass.empty())
    throw OptionError("only the IR can be shown after a pass");
  if (what.form != Form::Ir) return Inspection(source, options).code(what.form, what.kernel);
  return driver::onLargeStack(source.path, [&] { return inspectIr(source, options, what.afterPass); });
}

}  // namespace kiln
