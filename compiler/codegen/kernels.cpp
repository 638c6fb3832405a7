#include "compiler/codegen/kernels.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/codegen/function_printer.h"

namespace kiln::codegen {
namespace {

using namespace schedule;

/// Less text than this compiles in about the time that another unit takes to start.
constexpr size_t kMinUnitBytes = 4000;

struct Function {
  std::string comment;
  std::string signature;
  std::string body;

  std::string text() const { return fmt::format("\n{}{} {{\n{}}}\n", comment, signature, body); }
};

class ProgramPrinter {
 public:
  ProgramPrinter(const Program& program, std::string prefix, Citations citations)
      : target_(program.target.kind), prefix_(std::move(prefix)), citations_(citations) {
    for (size_t i = 0; i < program.entries.size(); ++i) addEntry(program.entries[i], i);
  }

  std::unordered_map<const Launch*, std::string> symbols() const {
    std::unordered_map<const Launch*, std::string> all;
    for (const auto& [launch, kernel] : kernels_) all[launch] = kernel.symbol;
    return all;
  }

  void addEntry(const Entry& entry, int index) {
    Block symbols;
    for (size_t i = 0; i < entry.symbols.size(); ++i) {
      symbols.emplace_back(Bind{entry.symbols[i], call("symbol", {Frame{}, static_cast<int64_t>(i)})})
          .origin = entry.origin;
    }
    FunctionPrinter printer = newPrinter(true);
    std::string heading = printer.heading(entry.origin);
    printer.line("const Frame frame(call);");
    printer.print(symbols);
    printer.print(entry.body);
    functions_.push_back({std::move(heading),
                          fmt::format("KN_SHARED void {}entry_{}(Call& call)", prefix_, index),
                          printer.text()});
  }

  std::vector<std::string> units(int maxUnits) const {
    size_t bytes = 0;
    for (const Function& function : functions_) bytes += function.body.size();
    const size_t count =
        std::clamp<size_t>(bytes / kMinUnitBytes, 1, std::clamp<size_t>(functions_.size(), 1, maxUnits));

    // Each function, the longest first, goes to the unit that has least so far.
    std::vector<std::pair<size_t, size_t>> bySize;
    bySize.reserve(functions_.size());
    for (size_t i = 0; i < functions_.size(); ++i) bySize.emplace_back(functions_[i].body.size(), i);
    std::sort(bySize.rbegin(), bySize.rend());
    std::vector<size_t> loads(count);
    std::vector<size_t> unitOf(functions_.size());
    for (const auto& [size, function] : bySize) {
      unitOf[function] = std::min_element(loads.begin(), loads.end()) - loads.begin();
      loads[unitOf[function]] += size;
    }

    std::vector<std::string> texts(count, preamble());
    for (size_t i = 0; i < functions_.size(); ++i) {
      for (size_t unit = 0; unit < count; ++unit)
        texts[unit] +=
            unit == unitOf[i] ? functions_[i].text() : fmt::format("\n{};\n", functions_[i].signature);
    }
    return texts;
  }

  /// Inside the namespace, Kiln's functions hide those of CUDA that have the same name and another meaning.
  CudaSource cudaSource() const {
    return {fmt::format("#include \"codegen_templates/cuda/device/kernel.h\"\n\nnamespace kn {{\n{}\n}}  // "
                        "namespace kn\n",
                        gpuFunctions_),
            gpuSymbols_};
  }

 private:
  std::string preamble() const {
    std::string text = fmt::format("#include \"codegen_templates/{}\"\n\nusing namespace kn;\n",
                                   target_ == TargetKind::Cuda ? "cuda/host/entry.h" : "cpu/kernel.h");
    if (!gpuSymbols_.empty()) text += fmt::format("\nenum {{\n  {}\n}};\n", fmt::join(gpuSymbols_, ",\n  "));
    return text;
  }

  FunctionPrinter newPrinter(bool userNames) {
    return {[this](const Launch& launch) -> const auto& { return kernelFor(launch); }, userNames, citations_};
  }

  Function define(const Launch& launch, const FunctionPrinter::Kernel& kernel, bool userNames) {
    FunctionPrinter printer = newPrinter(userNames);
    const auto* grid = std::get_if<Grid>(&launch.sharing);
    std::string heading = printer.heading(launch.origin);
    std::string signature =
        fmt::format("KN_KERNEL{} void {}({})", grid ? fmt::format("({})", grid->threads) : "", kernel.symbol,
                    printer.parameters(kernel.captures, grid != nullptr));
    printer.print(launch.body);
    return {std::move(heading), std::move(signature), printer.text()};
  }

  /// Kernels that differ only in their names are one function, unless directives tell them apart.
  const FunctionPrinter::Kernel& kernelFor(const Launch& launch) {
    const auto [known, isNew] = kernels_.try_emplace(&launch);
    FunctionPrinter::Kernel& kernel = known->second;
    if (!isNew) return kernel;
    kernel.captures = capturesOf(launch);
    const Function anonymous = define(launch, kernel, false);
    std::string& symbol = symbolsByText_[anonymous.signature + anonymous.body];
    const bool isFirst = symbol.empty();
    if (isFirst) symbol = prefix_ + kernelName(launch);
    kernel.symbol = symbol;
    if (isFirst && std::holds_alternative<Grid>(launch.sharing)) {
      gpuFunctions_ += define(launch, kernel, true).text();
      gpuSymbols_.push_back(symbol);
    } else if (isFirst) {
      functions_.push_back(define(launch, kernel, true));
    }
    return kernel;
  }

  TargetKind target_;
  std::string prefix_;
  Citations citations_;
  std::vector<Function> functions_;  // Each after those that it calls.
  std::string gpuFunctions_;
  std::vector<std::string> gpuSymbols_;
  std::unordered_map<const Launch*, FunctionPrinter::Kernel> kernels_;
  std::unordered_map<std::string, std::string> symbolsByText_;
};

}  // namespace

std::string kernelName(const Launch& launch) {
  return fmt::format("kernel_{}_{}", launch.number, identifierFrom(launch.name, "sweep"));
}

std::unordered_map<const Launch*, std::string> kernelFunctions(const Program& program,
                                                               const std::string& prefix) {
  return ProgramPrinter(program, prefix, Citations::Comments).symbols();
}

std::vector<std::string> printKernels(const Program& program, const std::string& prefix, int maxUnits,
                                      Citations citations) {
  return ProgramPrinter(program, prefix, citations).units(maxUnits);
}

CudaSource printCudaKernels(const Program& program, const std::string& prefix, Citations citations) {
  return ProgramPrinter(program, prefix, citations).cudaSource();
}

}  // namespace kiln::codegen
