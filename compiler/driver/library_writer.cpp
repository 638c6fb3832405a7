#include "compiler/driver/library_writer.h"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <thread>

#include "compiler/codegen/interface/c_api.h"
#include "compiler/codegen/interface/descriptor.h"
#include "compiler/driver/gpu_images.h"
#include "compiler/driver/library_name.h"
#include "compiler/toolchain/embedded.h"
#include "compiler/toolchain/files.h"
#include "compiler/toolchain/library.h"

namespace kiln::driver {

void writeLibrary(const ir::Module& module, const Target& target, const std::vector<Variant>& variants,
                  const std::string& path, const LibraryOptions& options, StageClock& clock) {
  const std::string name = libraryName(path, options);
  if (options.writeHeader && std::filesystem::path(path) == headerPath(path, options)) {
    throw OptionError("the library and its header would both be {}", path);
  }
  const int cpus = static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
  std::deque<report::Description> descriptions;
  std::vector<codegen::Variant> tables;
  std::vector<toolchain::Unit> units;
  for (const Variant& variant : variants) {
    const report::Description& description =
        descriptions.emplace_back(variant.describe(module, name, options.weights));
    tables.push_back({&description.descriptor(), variant.entrySymbols()});
    for (toolchain::Unit& unit : variant.kernels(cpus)) units.push_back(std::move(unit));
    for (toolchain::Unit& unit : variant.routines()) units.push_back(std::move(unit));
  }
  const kiln_descriptor& model = descriptions.front().descriptor();
  const toolchain::Architecture architecture = variants.front().instructions().architecture;
  const toolchain::MemoryFile patterns(descriptions.front().patterns());
  units.push_back({.name = "interface",
                   .text = codegen::printDescriptors(tables, patterns.path()) + codegen::printExports(model),
                   .instructions = {architecture},
                   .optimization = 0});
  clock.finish("print");

  std::deque<toolchain::MemoryFile> images;
  if (target.isForGpus()) {
    units.push_back(GpuImages(variants.front(), target, codegen::Citations::Comments)
                        .unit([&](const std::string&, std::string_view contents) {
                          return images.emplace_back(contents).path();
                        }));
    clock.finish("nvrtc");
  }

  const std::vector<std::string> objects = toolchain::compileAll(units);
  clock.finish("clang");

  const std::string_view shell = target.isForGpus() ? toolchain::kCudaShell : toolchain::kCpuShell;
  toolchain::PendingFile library(path);
  if (path.ends_with(".a")) {
    toolchain::linkStaticLibrary(objects, architecture, shell, library.path());
  } else {
    toolchain::linkSharedLibrary(objects, architecture, shell, std::filesystem::path(path).filename(),
                                 library.path());
  }
  if (options.writeHeader) {
    const auto abi = toolchain::findFile(toolchain::embeddedHeaders(), "runtime/include/kiln/abi.h");
    toolchain::PendingFile(headerPath(path, options), codegen::printHeader(model, abi.value())).commit();
  }
  library.commit();
  clock.finish("link");
}

}  // namespace kiln::driver
