#include "compiler/toolchain/library.h"

#include <fmt/core.h>

#include "compiler/support/threads.h"
#include "compiler/toolchain/archive.h"
#include "compiler/toolchain/embedded.h"
#include "compiler/toolchain/lld.h"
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
                       std::string_view shell, const std::string& soname, const std::string& path) {
  // Binding now keeps the loader's work out of the first call.
  link({"-shared", "-soname=" + soname, kUndefinedSymbols, "-znow", "-znoexecstack", "-Bsymbolic",
        "--as-needed", "--gc-sections", "--eh-frame-hdr"},
       withPrebuilt(objects, architecture, {shell, "libm.so.6", "libc.so.6"}), path);
}

void linkStaticLibrary(std::span<const std::string> objects, Architecture architecture,
                       std::string_view shell, const std::string& path) {
  link({"--relocatable", "--force-group-allocation"}, withPrebuilt(objects, architecture, {shell}), path);
  replaceObjectByArchive(path);
}

}  // namespace kiln::toolchain
