#include "compiler/driver/library_writer.h"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <fstream>
#include <thread>

#include "compiler/codegen/interface/c_api.h"
#include "compiler/codegen/interface/descriptor.h"
#include "compiler/codegen/interface/literals.h"
#include "compiler/driver/gpu_images.h"
#include "compiler/driver/library_name.h"
#include "compiler/driver/saved_sources.h"
#include "compiler/toolchain/embedded.h"
#include "compiler/toolchain/library.h"
#include "compiler/toolchain/memory_file.h"
#include "compiler/toolchain/routines.h"
#include "runtime/files/atomic_file.h"

namespace kiln::driver {
namespace {

/// Whether the file holds anything but a header that Kiln wrote, which says so on its first line.
bool isForeignHeader(const std::string& path) {
  std::error_code absent;
  if (std::filesystem::file_size(path, absent) == 0 || absent) return false;
  std::string line;
  std::getline(std::ifstream(path), line);
  return !line.starts_with("/* The model `") || line.find("built by Kiln") == std::string::npos;
}

void refuseOverwriting(const ir::Module& module, const std::string& path, const LibraryOptions& options) {
  for (const auto& source : module.sources) {
    if (runtime::isSameFile(path, source->name()))
      throw OptionError("the library would overwrite {}", source->name());
  }
  if (!options.writeHeader) return;
  const std::string header = headerPath(path, options);
  if (runtime::isSameFile(path, header))
    throw OptionError("the library and its header would both be {}", path);
  if (isForeignHeader(header)) {
    throw OptionError(
        "the library's header would overwrite {}, which Kiln did not write; give the library another "
        "name or folder",
        header);
  }
}

}  // namespace

void writeLibrary(const ir::Module& module, const Platform& platform, const std::vector<Variant>& variants,
                  const std::string& path, const LibraryOptions& options, StageClock& clock) {
  const std::string name = libraryName(path, options);
  refuseOverwriting(module, path, options);
  const int cpus = static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
  const auto citations = options.debugInfo ? codegen::Citations::Directives : codegen::Citations::Comments;
  std::deque<report::Description> descriptions;
  std::vector<codegen::Variant> described;
  codegen::TablePool tables;
  std::vector<toolchain::Unit> units;
  for (const Variant& variant : variants) {
    const report::Description& description =
        descriptions.emplace_back(variant.describe(module, name, options.weights));
    described.push_back({&description.descriptor(), variant.entrySymbols()});
    for (toolchain::Unit& unit : variant.kernels(tables, cpus, citations)) units.push_back(std::move(unit));
    for (toolchain::Unit& unit : variant.routines()) units.push_back(std::move(unit));
  }
  const kiln_descriptor& model = descriptions.front().descriptor();
  const toolchain::Architecture architecture = variants.front().instructions().architecture;
  const int64_t constantBytes = tables.bytes();  // A GPU needs none of the descriptors' tables.
  const std::string interface = codegen::printDescriptors(described, tables) + codegen::printExports(model);
  clock.finish("print");
  std::optional<GpuImages> images;
  if (platform.target.kind == TargetKind::Cuda) {
    images.emplace(variants.front(), platform, citations);
    clock.finish("nvrtc");
  }

  int64_t patternBytes = 0;
  for (const std::string_view piece : descriptions.front().patterns()) patternBytes += std::ssize(piece);
  // The last units take bytes from files, which are either saved or in memory.
  const auto withEmbedding = [&](std::vector<toolchain::Unit> all, const FileStore& store) {
    std::string text = "#include \"codegen_templates/library/tables.h\"\n\n";
    text +=
        codegen::includedFile("kiln_patterns", store("initial_values.bin", descriptions.front().patterns()));
    text += codegen::includedFile("kiln_tables", store("tables.bin", tables.pieces()));
    all.push_back({.name = "interface",
                   .text = text + interface,
                   .instructions = {architecture},
                   .optimization = 0,
                   .embeddedBytes = patternBytes + tables.bytes()});
    if (images) all.push_back(images->unit(store, constantBytes));
    return all;
  };
  std::optional<SavedSources> saved;
  if (!options.sourceFolder.empty()) {
    saved.emplace(options.sourceFolder);
    const auto save = [&](const std::string& file, std::span<const std::string_view> pieces) {
      std::string contents;
      for (const std::string_view piece : pieces) contents += piece;
      return saved->addFile(file, contents);
    };
    for (const toolchain::Unit& unit : withEmbedding(units, save)) saved->addUnit(unit);
    saved->addUnit(toolchain::shellUnit(architecture, platform.target.kind));
    if (images) saved->addCode("kernels.cu", images->source());
  }
  std::deque<toolchain::MemoryFile> files;
  units = withEmbedding(std::move(units), [&](const std::string&, std::span<const std::string_view> pieces) {
    return files.emplace_back(pieces).path();
  });

  const std::vector<std::string> objects = toolchain::compileAll(units);
  clock.finish("clang");

  const std::string_view shell =
      platform.target.kind == TargetKind::Cuda ? toolchain::kCudaShell : toolchain::kCpuShell;
  runtime::AtomicFile library(path);
  try {
    if (path.ends_with(".a")) {
      toolchain::linkStaticLibrary(objects, architecture, shell, library.draftPath());
    } else {
      toolchain::linkSharedLibrary(objects, architecture, shell, std::filesystem::path(path).filename(),
                                   library.draftPath());
    }
  } catch (const std::filesystem::filesystem_error& error) {
    throw runtime::badInput(path, "cannot write: {}", error.code().message());
  }
  if (options.writeHeader) {
    const auto abi = toolchain::findFile(toolchain::embeddedHeaders(), "runtime/include/kiln/abi.h");
    runtime::replaceFile(headerPath(path, options), codegen::printHeader(model, abi.value()));
  }
  if (saved) saved->commit("lib" + name + ".so");
  library.commitUnflushed();
  clock.finish("link");
}

}  // namespace kiln::driver
