#include "compiler/driver/variant.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <set>

#include "compiler/codegen/kernels.h"
#include "compiler/schedule/lower.h"
#include "compiler/toolchain/routines.h"

namespace kiln::driver {
namespace {

/// Makes the templates in a unit use other thresholds than the usual. Its new name keeps a prebuilt object
/// from being taken for it.
toolchain::Unit withThresholds(toolchain::Unit unit, const kn::Thresholds& thresholds) {
  using Fields = std::array<int64_t, sizeof(kn::Thresholds) / sizeof(int64_t)>;
  const auto fields = std::bit_cast<Fields>(thresholds);
  if (fields == std::bit_cast<Fields>(kn::kThresholds)) return unit;
  unit.name += "_custom";
  unit.text.insert(0, fmt::format("#define KN_THRESHOLDS {{{}}}\n", fmt::join(fields, ", ")));
  return unit;
}

}  // namespace

Variant::Variant(const ir::Module& module, toolchain::InstructionSet instructions, bool optimize,
                 const Platform& platform)
    : instructions_(std::move(instructions)), flushesSubnormals_(platform.flushesSubnormals) {
  Target target = platform.target;
  target.vectorBytes = instructions_.vectorBytes();
  program_ = schedule::lower(module, {target, optimize});
}

report::Description Variant::describe(const ir::Module& module, const std::string& name,
                                      const report::WeightLayout& weights) const {
  std::vector<const schedule::EntryLayout*> layouts;
  layouts.reserve(program_.entries.size());
  for (const schedule::Entry& entry : program_.entries) layouts.push_back(&entry.layout);
  return {
      module,
      layouts,
      {name, instructions_.name(), instructions_.level, weights, program_.target.kind, flushesSubnormals_}};
}

std::string Variant::symbolPrefix() const {
  return program_.target.kind == TargetKind::Cuda ? "" : fmt::format("v{}_", instructions_.level);
}

std::vector<toolchain::Unit> Variant::kernels(codegen::TablePool& tables, int maxUnits,
                                              codegen::Citations citations) const {
  // Scheduling for one processor gains kernels nothing, and takes Clang time quadratic in their length.
  toolchain::InstructionSet untuned = instructions_;
  untuned.tuning = "generic";
  std::vector<toolchain::Unit> units;
  for (std::string& text : codegen::printKernels(program_, symbolPrefix(), tables, maxUnits, citations)) {
    units.push_back(withThresholds({fmt::format("kernels_{}", units.size()), std::move(text), untuned},
                                   program_.target.thresholds.routines));
    units.back().debugInfo = citations == codegen::Citations::Directives;
  }
  return units;
}

codegen::CudaSource Variant::gpuKernels(codegen::Citations citations) const {
  return codegen::printCudaKernels(program_, symbolPrefix(), citations);
}

std::vector<toolchain::Unit> Variant::routines() const {
  std::set<schedule::RoutineFamily> families;
  for (const schedule::Entry& entry : program_.entries) {
    for (const schedule::RoutineFamily& family : entry.routines) {
      families.insert(family);
      if (family.name == "conv" || family.name == "linalg" || family.name == "orthogonal")
        families.insert({"matmul", family.dtype});
    }
  }
  std::vector<toolchain::Unit> units;
  units.reserve(families.size());
  for (const schedule::RoutineFamily& family : families) {
    units.push_back(
        withThresholds(toolchain::routineUnit(family.name, ir::nameOf(family.dtype), instructions_),
                       program_.target.thresholds.routines));
  }
  return units;
}

std::vector<std::string> Variant::entrySymbols() const {
  std::vector<std::string> symbols(program_.entries.size());
  for (size_t i = 0; i < symbols.size(); ++i) symbols[i] = fmt::format("{}entry_{}", symbolPrefix(), i);
  return symbols;
}

}  // namespace kiln::driver
