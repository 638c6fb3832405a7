#include "compiler/cache/key.h"

#include <fmt/ranges.h>

#include "compiler/cache/build_id.h"
#include "compiler/cache/store.h"
#include "compiler/driver/compile.h"
#include "compiler/toolchain/digest.h"
#include "compiler/toolchain/nvrtc.h"

namespace kiln::cache {
namespace {

/// The strings in a range are quoted and escaped, so different options never read the same.
std::string spell(const CompileOptions& options) {
  // A binding must name every field, so a new one does not compile until it is here.
  const auto& [defines, dims, includeDirectories, cpu, optimize, verify, target, cudaArchitectures, allowTf32,
               check, flushSubnormals, frozen, validation] = options;
  return fmt::format(
      "{}", std::forward_as_tuple(defines, dims, includeDirectories, cpu, optimize, verify, target,
                                  cudaArchitectures, allowTf32, static_cast<int>(check), flushSubnormals,
                                  frozen, validation));
}

}  // namespace

std::optional<std::string> keyOf(const ModelSource& source, std::span<const std::string> files,
                                 const CompileOptions& options) {
  if (buildId().empty()) return std::nullopt;
  const ToolchainInfo toolchain = toolchainInfo();
  toolchain::Digest digest;
  digest.add(buildId()).add(toolchain.llvmVersion).add(toolchain.cpu).add(spell(options));
  if (options.target == "cuda") digest.add(toolchain::nvrtcInfo().version);
  digest.add(source.path).add(source.text.value_or(""));
  for (const std::string& file : files) {
    if (source.text && file == source.path) continue;
    const std::optional<std::string> contents = digestOfFile(file);
    if (!contents) return std::nullopt;
    digest.add(file).add(*contents);
  }
  return digest.text();
}

}  // namespace kiln::cache
