#include "compiler/driver/library_writer.h"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <fstream>
#include <thread>

#include "codegen_templates/library/tables.h"
#include "compiler/codegen/interface/c_api.h"
#include "compiler/codegen/interface/descriptor.h"
#include "compiler/codegen/interface/literals.h"
#include "compiler/driver/gpu_images.h"
#include "compiler/driver/library_name.h"
#include "compiler/driver/saved_sources.h"
#include "compiler/driver/stored_weights.h"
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

bool isForeignWeightsFile(const std::string& path) {
  std::error_code absent;
  if (std::filesystem::file_size(path, absent) == 0 || absent) return false;
  std::string start(std::string_view(kn::kWeightsSignature).size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start != kn::kWeightsSignature;
}

void refuseOverwriting(const ir::Module& module, const std::string& path, const LibraryOptions& options) {
  for (const auto& source : module.sources) {
    if (runtime::isSameFile(path, source->name()))
      throw OptionError("the library would overwrite {}", source->name());
  }
  const auto checkCompanion = [&](std::string_view kind, const std::string& file, const auto& isForeign) {
    if (runtime::isSameFile(path, file))
      throw OptionError("the library and its {} would both be {}", kind, path);
    if (isForeign(file)) {
      throw OptionError(
          "the library's {} would overwrite {}, which Kiln did not write; give the library another name or "
          "folder",
          kind, file);
    }
  };
  if (options.externalWeights)
    checkCompanion("weights", externalWeightsPath(path, options), isForeignWeightsFile);
  if (options.writeHeader) checkCompanion("header", headerPath(path, options), isForeignHeader);
}

std::string saveWeights(const StoredWeights& weights, runtime::AtomicFile& file) {
  weights.write([&](std::string_view block) { file.write(block); });
  return file.path();
}

}  // namespace

void writeLibrary(const ir::Module& module, const Platform& platform, const std::vector<Variant>& variants,
                  const std::string& path, const LibraryOptions& options, StageClock& clock) {
  const std::string name = libraryName(path, options);
  refuseOverwriting(module, path, options);
  StoredWeights weights(module, options);
  std::optional<runtime::AtomicFile> weightsFile;
  if (options.externalWeights) {
    weights.writeExternal(weightsFile.emplace(externalWeightsPath(path, options)));
    clock.finish("weights");
  }
  const int cpus = static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
  const auto citations = options.debugInfo ? codegen::Citations::Directives : codegen::Citations::Comments;
  std::deque<report::Description> descriptions;
  std::vector<codegen::Variant> described;
  codegen::TablePool tables;
  std::vector<toolchain::Unit> units;
  for (const Variant& variant : variants) {
    const report::Description& description =
        descriptions.emplace_back(variant.describe(module, name, weights.layout()));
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

  // The last units take bytes from files, which are either saved or in memory.
  const bool isPayload = !weightsFile && weights.layout().bytes >= toolchain::Payload::kAlignment;
  const auto withEmbedding = [&](std::vector<toolchain::Unit> all, const FileStore& store,
                                 const std::string& weightsPath) {
    std::string text = "#include \"codegen_templates/library/tables.h\"\n\n";
    if (!weightsFile)
      text += codegen::includedFile("kiln_weights", weightsPath,
                                    isPayload ? toolchain::payloadSection(architecture) : "");
    text += codegen::includedFile("kiln_tables", store("tables.bin", tables.pieces()));
    all.push_back(
        {.name = "interface",
         .text = text + interface,
         .instructions = {architecture},
         .optimization = 0,
         .embeddedBytes = (weightsFile || isPayload ? 0 : weights.layout().bytes) + tables.bytes()});
    if (images) all.push_back(images->unit(store, constantBytes));
    return all;
  };
  std::optional<SavedSources> saved;
  if (!options.sourceFolder.empty()) {
    saved.emplace(options.sourceFolder);
    const auto save = [&](const std::string& file, std::span<const std::string_view> pieces) {
      runtime::AtomicFile& contents = saved->startFile(file);
      for (const std::string_view piece : pieces) contents.write(piece);
      return contents.path();
    };
    const std::string weightsPath =
        weightsFile ? "" : saveWeights(weights, saved->startFile("initial_values.bin"));
    for (const toolchain::Unit& unit : withEmbedding(units, save, weightsPath)) saved->addUnit(unit);
    saved->addUnit(toolchain::shellUnit(architecture, platform.target.kind));
    if (images) saved->addCode("kernels.cu", images->source());
  }
  std::deque<toolchain::MemoryFile> files;
  const auto hold = [&](const std::string&, std::span<const std::string_view> pieces) {
    return files.emplace_back(pieces).path();
  };
  std::string smallWeights;
  if (!weightsFile && !isPayload) weights.write([&](std::string_view block) { smallWeights += block; });
  const toolchain::MemoryFile embeddedWeights(smallWeights);
  units = withEmbedding(std::move(units), hold, embeddedWeights.path());

  const std::vector<std::string> objects = toolchain::compileAll(units);
  clock.finish("clang");

  const std::string_view shell =
      platform.target.kind == TargetKind::Cuda ? toolchain::kCudaShell : toolchain::kCpuShell;
  toolchain::Payload payload;
  if (isPayload) payload.write = [&](const ByteSink& sink) { weights.write(sink); };
  runtime::AtomicFile library(path);
  try {
    if (path.ends_with(".a")) {
      toolchain::linkStaticLibrary(objects, architecture, shell, library.draftPath(), payload);
    } else {
      toolchain::linkSharedLibrary(objects, architecture, shell, std::filesystem::path(path).filename(),
                                   library.draftPath(), payload);
    }
  } catch (const std::filesystem::filesystem_error& error) {
    throw runtime::badInput(path, "cannot write: {}", error.code().message());
  }
  if (options.writeHeader) {
    const auto abi = toolchain::findFile(toolchain::embeddedHeaders(), "runtime/include/kiln/abi.h");
    runtime::replaceFile(headerPath(path, options), codegen::printHeader(model, abi.value()));
  }
  if (saved) saved->commit("lib" + name + ".so");
  if (weightsFile) weightsFile->commitUnflushed();
  library.commitUnflushed();
  clock.finish("link");
}

}  // namespace kiln::driver
