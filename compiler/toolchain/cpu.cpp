#include "compiler/toolchain/cpu.h"

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/X86TargetParser.h>

#include "codegen_templates/library/cpu_level.h"
#include "compiler/support/diagnostic.h"

namespace kiln::toolchain {
namespace {

#if defined(__aarch64__)
constexpr Architecture kHostArchitecture = Architecture::AArch64;
#else
constexpr Architecture kHostArchitecture = Architecture::X86_64;
#endif

constexpr int kAvx2Level = 3;
constexpr int kAvx512Level = 4;

int levelOfProcessor(std::string_view name) {
  llvm::SmallVector<llvm::StringRef> listed;
  llvm::X86::getFeaturesForCPU(name, listed);
  llvm::StringMap<bool> features;
  for (const llvm::StringRef feature : listed) {
    features[feature] = true;
    llvm::X86::updateImpliedFeatures(feature, true, features);
  }
  for (const kn::CpuFeature& feature : kn::kCpuFeatures) {
    if (!features.contains(feature.name)) return feature.level - 1;
  }
  return kn::kHighestCpuLevel;
}

std::string tuningFor(std::string_view processor) {
  return std::string(llvm::X86::parseTuneCPU(processor, true) == llvm::X86::CK_None ? "generic" : processor);
}

}  // namespace

std::string_view nameOf(Architecture architecture) {
  return architecture == Architecture::AArch64 ? "aarch64" : "x86_64";
}

std::string InstructionSet::name() const {
  if (architecture == Architecture::AArch64) return "armv8-a";
  return level == 1 ? "x86-64" : fmt::format("x86-64-v{}", level);
}

bool InstructionSet::hasAvx512() const { return level == kAvx512Level; }

int InstructionSet::vectorBytes() const { return hasAvx512() ? 64 : level == kAvx2Level ? 32 : 16; }

std::vector<InstructionSet> instructionSetsFor(std::string_view name) {
  const bool followsHost = name == "native" || name == "portable";
  if (name == "aarch64" || name == "armv8-a" || (followsHost && kHostArchitecture == Architecture::AArch64)) {
    return {{.architecture = Architecture::AArch64}};
  }
  if (name == "native") {
    return {{.level = kn::HostCpu().level(), .tuning = tuningFor(llvm::sys::getHostCPUName())}};
  }
  if (name == "portable") return {{.level = kAvx512Level}, {.level = kAvx2Level}, {.level = 1}};
  if (llvm::X86::parseArchX86(name, true) == llvm::X86::CK_None) {
    throw OptionError(
        "unknown CPU `{}`: give native, portable, x86-64, x86-64-v2, x86-64-v3, x86-64-v4, aarch64, or a "
        "processor such as znver3",
        name);
  }
  return {{.level = levelOfProcessor(name), .tuning = name == "x86-64" ? "generic" : tuningFor(name)}};
}

std::vector<std::string> hostFeatures() {
  if (kHostArchitecture == Architecture::AArch64) return {"neon"};
  const kn::HostCpu host;
  std::vector<std::string> names;
  for (const kn::CpuFeature& feature : kn::kCpuFeatures) {
    if (host.has(feature)) names.emplace_back(feature.name);
  }
  return names;
}

}  // namespace kiln::toolchain
