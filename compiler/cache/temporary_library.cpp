#include "compiler/cache/temporary_library.h"

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <functional>

#include "compiler/cache/key.h"
#include "compiler/cache/store.h"
#include "compiler/driver/compile.h"
#include "compiler/driver/cuda_architectures.h"
#include "runtime/error.h"
#include "runtime/text.h"

namespace kiln::cache {
namespace {

/// Only the frontend knows which files an import means today. A pipe cannot be read for this and again.
std::optional<std::string> currentKey(const ModelSource& source, const CompileOptions& options) {
  std::error_code ignored;
  if (!source.text && !std::filesystem::is_regular_file(source.path, ignored)) return std::nullopt;
  return keyOf(source, check(source, options).files, options);
}

/// The library will run here. The GPUs are named outright, since machines may share a cache.
CompileOptions forThisMachine(CompileOptions options) {
  if (options.target != "cuda") return options;
  std::vector<std::string>& names = options.cudaArchitectures;
  names = driver::resolveCudaArchitectures(names.empty() ? driver::nativeCudaArchitectures() : names);
  return options;
}

std::string scratchParent() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen && *chosen ? chosen : "/tmp";
}

/// The user did not choose this file, so a failure to write it says how to choose another folder.
void writeScratch(const std::function<void()>& write) try { write(); } catch (const runtime::Error& error) {
  if (error.fault() != Fault::Input) throw;
  throw runtime::Error(Fault::Input, "{}; set TMPDIR to another folder", error.what());
}

}  // namespace

TemporaryLibrary::Folder::Folder() : path(scratchParent() + "/kiln-XXXXXX") {
  if (!mkdtemp(path.data()))
    throw runtime::badInput(path, "cannot make a folder: {}; set TMPDIR", runtime::systemMessage(errno));
}

TemporaryLibrary::Folder::~Folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

TemporaryLibrary::TemporaryLibrary(const ModelSource& source, const CompileOptions& given) {
  const CompileOptions options = forThisMachine(given);
  const std::optional<Store> store = Store::fromEnvironment();
  const std::optional<std::string> key = store ? currentKey(source, options) : std::nullopt;
  bool isFound = false;
  if (key) writeScratch([&] { isFound = store->find(*key, path()); });
  if (isFound) return;
  CompiledModel model(source, options);
  writeScratch([&] { model.writeLibrary(path(), {.writeHeader = false}); });
  // If a file was edited meanwhile, the library may be of either version.
  if (key && key == keyOf(source, model.files(), options)) store->add(*key, path());
}

}  // namespace kiln::cache
