#include "compiler/codegen/kernels.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/codegen/functions.h"
#include "compiler/codegen/names.h"

namespace kiln::codegen {
namespace {

using namespace schedule;

/// Less text than this compiles in about the time that another unit takes to start.
constexpr size_t kMinUnitBytes = 4000;

std::string preamble(TargetKind target, const std::vector<Function>& onGpu) {
  std::string text = fmt::format("#include \"codegen_templates/{}\"\n\nusing namespace kn;\n",
                                 target == TargetKind::Cuda ? "cuda/host/entry.h" : "cpu/kernel.h");
  if (onGpu.empty()) return text;
  text += "\nenum {\n";
  for (const Function& kernel : onGpu)
    if (kernel.isLaunched) text += fmt::format("  {},\n", kernel.symbol);
  return text + "};\n";
}

std::vector<std::string> spreadOverUnits(const std::vector<Function>& functions, const std::string& preamble,
                                         int maxUnits) {
  size_t bytes = 0;
  for (const Function& function : functions) bytes += function.body.size();
  const size_t count =
      std::clamp<size_t>(bytes / kMinUnitBytes, 1, std::clamp<size_t>(functions.size(), 1, maxUnits));

  // Each function, the longest first, goes to the unit that has least so far.
  std::vector<std::pair<size_t, size_t>> bySize;
  bySize.reserve(functions.size());
  for (size_t i = 0; i < functions.size(); ++i) bySize.emplace_back(functions[i].body.size(), i);
  std::sort(bySize.rbegin(), bySize.rend());
  std::vector<size_t> loads(count);
  std::vector<size_t> unitOf(functions.size());
  for (const auto& [size, function] : bySize) {
    unitOf[function] = std::min_element(loads.begin(), loads.end()) - loads.begin();
    loads[unitOf[function]] += size;
  }

  std::vector<std::string> texts(count, preamble);
  for (size_t i = 0; i < functions.size(); ++i) {
    for (size_t unit = 0; unit < count; ++unit)
      texts[unit] += unit == unitOf[i] ? functions[i].text() : fmt::format("\n{};\n", functions[i].signature);
  }
  return texts;
}

}  // namespace

std::string kernelName(const Launch& launch) {
  return fmt::format("kernel_{}_{}", launch.number, identifierFrom(launch.name, "sweep"));
}

std::unordered_map<int, std::string> kernelFunctions(const Program& program, const std::string& prefix) {
  TablePool tables;
  return printFunctions(program, prefix, Citations::Comments, tables).symbols;
}

std::vector<std::string> printKernels(const Program& program, const std::string& prefix, TablePool& tables,
                                      int maxUnits, Citations citations) {
  const Functions functions = printFunctions(program, prefix, citations, tables);
  return spreadOverUnits(functions.onHost, preamble(program.target.kind, functions.onGpu), maxUnits);
}

CudaSource printCudaKernels(const Program& program, const std::string& prefix, Citations citations) {
  TablePool tables;  // Only the host's code says where they lie.
  // Inside the namespace, Kiln's functions hide those of CUDA that have the same name and another meaning.
  CudaSource source{"#include \"codegen_templates/cuda/device/kernel.h\"\n\nnamespace kn {\n"};
  for (const Function& kernel : printFunctions(program, prefix, citations, tables).onGpu) {
    source.text += kernel.text();
    if (kernel.isLaunched) source.kernels.push_back(kernel.symbol);
  }
  source.text += "\n}  // namespace kn\n";
  return source;
}

}  // namespace kiln::codegen
