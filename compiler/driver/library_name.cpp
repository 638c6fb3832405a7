#include "compiler/driver/library_name.h"

#include <algorithm>
#include <filesystem>

namespace kiln {
namespace {

bool isLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool fitsInName(char c) { return isLetter(c) || (c >= '0' && c <= '9'); }

/// `kiln` would clash with the names of the ABI.
bool isUsable(const std::string& name) {
  return !name.empty() && isLetter(name[0]) && std::all_of(name.begin(), name.end(), fitsInName) &&
         name != "kiln" && name != "KILN";
}

/// `rnn`, for `librnn.so` and `librnn.so.2`.
std::string stemOf(const std::string& path) {
  const std::filesystem::path file = std::filesystem::path(path).filename();
  const size_t version = file.string().rfind(".so.");
  const std::string stem =
      version != std::string::npos ? file.string().substr(0, version) : file.stem().string();
  return stem.starts_with("lib") && stem != "lib" ? stem.substr(3) : stem;
}

std::string companionStem(const std::string& path, const LibraryOptions& options) {
  return options.name.empty() ? stemOf(path) : options.name;
}

}  // namespace

std::string driver::libraryName(const std::string& path, const LibraryOptions& options) {
  if (!options.name.empty()) {
    if (isUsable(options.name)) return options.name;
    throw OptionError("a library cannot be named `{}`: give a C identifier other than `kiln`", options.name);
  }
  std::string name = stemOf(path);
  std::replace_if(name.begin(), name.end(), [](char c) { return !fitsInName(c); }, '_');
  return isUsable(name) ? name : "model_" + name;
}

std::string headerPath(const std::string& path, const LibraryOptions& options) {
  return std::filesystem::path(path).replace_filename(companionStem(path, options) + ".h");
}

std::string externalWeightsPath(const std::string& path, const LibraryOptions& options) {
  // A library looks in the folder that it really is in.
  std::error_code absent;
  std::filesystem::path library =
      std::filesystem::is_symlink(path, absent) ? std::filesystem::canonical(path, absent) : "";
  if (library.empty()) library = path;
  return library.replace_filename(companionStem(path, options) + ".weights");
}

}  // namespace kiln
