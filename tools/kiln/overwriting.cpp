#include "tools/kiln/overwriting.h"

#include <algorithm>
#include <filesystem>

#include "runtime/files/atomic_file.h"
#include "tools/kiln/model.h"

namespace kiln::cli {
namespace {

bool isOrdinaryFile(const std::string& path) {
  std::error_code absent;
  return std::filesystem::is_regular_file(path, absent);
}

/// A source's imports, or a library's external weights. A pipe cannot be read for this and again.
std::vector<std::string> filesNeededByModel(const CommandLine& line) {
  const std::string& path = modelPath(line);
  if (!isOrdinaryFile(path)) return {};
  if (isLibrary(path)) return {Library(path).weightsPath()};
  return check({path}, compileOptions(line)).files;
}

void refuseAnyOf(const CommandLine& line, const char* option, std::span<const std::string> kept) {
  for (const std::string& path : kept) {
    if (line.has(option) && isSameFile(line.text(option), path))
      throw Error(Fault::Usage, "--{} would overwrite {}", option, path);
  }
}

}  // namespace

void refuseOverwriting(const CommandLine& line, std::initializer_list<const char*> options,
                       std::vector<std::string> kept) {
  kept.push_back(modelPath(line));
  const std::vector<std::string> weights = weightsFiles(line);
  for (const char* option : options) {
    refuseAnyOf(line, option, kept);
    // A save cannot stand in for one shard.
    if (std::string_view(option) != "save-weights" || weights.size() > 1) refuseAnyOf(line, option, weights);
    if (line.has(option)) kept.push_back(line.text(option));
  }
  // Finding these takes a pass over the model, so it is done only if something would be replaced.
  if (std::ranges::none_of(options, [&](const char* option) { return isOrdinaryFile(line.text(option)); }))
    return;
  refuseOverwritingFiles(line, options, filesNeededByModel(line));
}

void refuseOverwritingFiles(const CommandLine& line, std::initializer_list<const char*> options,
                            std::span<const std::string> files) {
  for (const char* option : options) refuseAnyOf(line, option, files);
}

}  // namespace kiln::cli
