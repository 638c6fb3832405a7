#include "tools/kiln/overwriting.h"

#include <filesystem>

namespace kiln::cli {
namespace {

/// Also of files that do not exist yet.
bool isSameFile(const std::string& one, const std::string& other) {
  namespace fs = std::filesystem;
  std::error_code unknown;
  if (fs::equivalent(one, other, unknown)) return true;
  const auto placeOf = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path, unknown), unknown);
  };
  return !placeOf(one).empty() && placeOf(one) == placeOf(other);
}

}  // namespace

void refuseOverwriting(const CommandLine& line, std::initializer_list<const char*> options,
                       std::vector<std::string> kept) {
  for (const char* option : options) {
    if (!line.has(option)) continue;
    const std::string output = line.text(option);
    for (const std::string& path : kept) {
      if (isSameFile(output, path)) throw Error(Fault::Usage, "--{} would overwrite {}", option, path);
    }
    kept.push_back(output);
  }
}

}  // namespace kiln::cli
