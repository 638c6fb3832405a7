#include "compiler/toolchain/library.h"

#include <fmt/core.h>

#include <filesystem>

#include "compiler/support/threads.h"
#include "compiler/toolchain/archive.h"
#include "compiler/toolchain/disk_space.h"
#include "compiler/toolchain/embedded.h"
#include "compiler/toolchain/lld.h"
#include "compiler/toolchain/memory_file.h"
#include "compiler/toolchain/routines.h"

namespace kiln::toolchain {
namespace {

#ifdef KILN_SANITIZERS
constexpr const char* kUndefinedSymbols = "-zundefs";  // The host holds the sanitizers' runtime.
#else
constexpr const char* kUndefinedSymbols = "-zdefs";
#endif

std::vector<std::string_view> withPrebuilt(std::span<const std::string> objects, Architecture architecture,
                                           std::initializer_list<std::string_view> names) {
  std::vector<std::string_view> inputs(objects.begin(), objects.end());
  for (const std::string_view name : names) {
    inputs.push_back(findFile(prebuiltFiles(), fmt::format("{}/{}", nameOf(architecture), name)).value());
  }
  return inputs;
}

#ifdef KILN_COVERAGE_FOLDER
/// Links a library with the runtime that writes its counts, and keeps a copy, which tells their lines.
void linkForCoverage(const std::vector<std::string>& flags, const std::vector<std::string_view>& inputs,
                     const std::string& path) {
  std::vector<std::string> all = flags;
  all.insert(all.end(), {KILN_COVERAGE_RUNTIME});
  link(all, inputs, path);
  size_t name = 0;
  for (const std::string_view input : inputs) name = 31 * name + std::hash<std::string_view>()(input);
  std::error_code ignored;  // A test may have forbidden writing.
  std::filesystem::copy_file(path, fmt::format("{}/libraries/{:x}.so", KILN_COVERAGE_FOLDER, name), ignored);
}
#endif

}  // namespace

std::vector<std::string> compileAll(std::span<const Unit> units) {
  std::vector<std::string> objects(units.size());
  runInParallel(units.size(), [&](size_t i) {
    const auto prebuilt = findFile(prebuiltFiles(), prebuiltPath(units[i]));
    objects[i] = prebuilt ? std::string(*prebuilt) : compile(units[i]);
  });
  return objects;
}

void linkSharedLibrary(std::span<const std::string> objects, Architecture architecture,
                       std::string_view shell, const std::string& soname, const std::string& path,
                       const Payload& payload) {
#ifdef KILN_COVERAGE_FOLDER
  const bool runsHere = architecture == instructionSetsFor("native").front().architecture;
  const auto link = runsHere ? linkForCoverage : toolchain::link;
#endif
  const auto inputs =
      withPrebuilt(objects, architecture, {shell, "libm.so.6", "libdl.so.2", "libpthread.so.0", "libc.so.6"});
  requireSpaceBeside(path, inputs);
  // Binding now keeps the loader's work out of the first call.
  std::vector<std::string> flags = {"-shared",     "-soname=" + soname, kUndefinedSymbols,
                                    "-znow",       "-znoexecstack",     "-Bsymbolic",
                                    "--as-needed", "--gc-sections",     "--eh-frame-hdr"};
  std::optional<MemoryFile> script;
  if (payload.write) flags.push_back("--script=" + script.emplace(payloadLinkerScript()).path());
  link(flags, inputs, path);
  if (payload.write) appendToSharedLibrary(path, payload);
}

void linkStaticLibrary(std::span<const std::string> objects, Architecture architecture,
                       std::string_view shell, const std::string& path, const Payload& payload) {
  const auto inputs = withPrebuilt(objects, architecture, {shell});
  requireSpaceBeside(path, inputs);
  link({"--relocatable", "--force-group-allocation"}, inputs, path);
  requireSpaceBeside(path, inputs);
  replaceObjectByArchive(path);
  if (payload.write) appendToArchive(path, payload);
}

}  // namespace kiln::toolchain
