#include "compiler/driver/saved_sources.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "compiler/support/diagnostic.h"
#include "compiler/toolchain/embedded.h"
#include "compiler/toolchain/formatter.h"

namespace kiln::driver {

namespace fs = std::filesystem;

constexpr std::string_view kMakefileTitle =
    "# Builds the library again, with the options that Kiln gave Clang.";

SavedSources::SavedSources(const std::string& folder) : folder_(fs::absolute(folder)) {
  std::string title;
  std::getline(std::ifstream(fs::path(folder_) / "Makefile"), title);
  holdsEarlierSave_ = title == kMakefileTitle;
}

std::string SavedSources::addFile(const std::string& name, std::string_view contents) {
  runtime::AtomicFile& file = startFile(name);
  file.write(contents);
  return file.path();
}

runtime::AtomicFile& SavedSources::startFile(const std::string& name) {
  const fs::path path = fs::path(folder_) / name;
  std::error_code error;
  if (!holdsEarlierSave_ && fs::exists(path, error))
    throw OptionError("saving the sources would overwrite {}; save them in a folder of their own",
                      path.string());
  fs::create_directories(path.parent_path(), error);
  if (error)
    throw runtime::badInput(path.parent_path().string(), "cannot make the folder: {}", error.message());
  return files_.emplace_back(path);
}

void SavedSources::addCode(const std::string& name, const std::string& code) {
  addSource(name, toolchain::formatCode(code));
}

void SavedSources::addUnit(const toolchain::Unit& unit) {
  // A portable library has a unit of each name for each level.
  std::string name = unit.name;
  if (std::ranges::find(objects_, name + ".o") != objects_.end()) name += "_" + unit.instructions.name();
  addCode(name + ".cpp", unit.text);
  objects_.push_back(name + ".o");
  rules_ += fmt::format("\n{0}.o: {0}.cpp\n\t$(CXX) -c {1} $(CXXFLAGS) $< -o $@\n", name,
                        fmt::join(toolchain::compilerFlags(unit), " "));
}

/// Each include becomes relative to its own file, so that a compiler needs no `-I`.
void SavedSources::addSource(const std::string& name, const std::string& text) {
  constexpr std::string_view kInclude = "#include \"";
  std::string saved;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line); saved += line + '\n') {
    if (!line.starts_with(kInclude)) continue;
    const std::string header =
        line.substr(kInclude.size(), line.find('"', kInclude.size()) - kInclude.size());
    const auto contents = toolchain::findFile(toolchain::embeddedHeaders(), header);
    if (!contents) continue;
    line.replace(kInclude.size(), header.size(),
                 fs::path(header).lexically_relative(fs::path(name).parent_path()));
    if (std::ranges::find(headers_, header) != headers_.end()) continue;
    headers_.push_back(header);
    addSource(header, std::string(*contents));
  }
  addFile(name, saved);
}

void SavedSources::commit(const std::string& library) {
  addFile("Makefile",
          fmt::format("{}\n\nCXX = clang++-19\n\n"
                      "{}: {}\n\t$(CXX) -shared -pthread -Wl,--as-needed $(LDFLAGS) $^ -ldl -o $@\n{}",
                      kMakefileTitle, library, fmt::join(objects_, " "), rules_));
  for (runtime::AtomicFile& file : files_) file.commitUnflushed();
}

}  // namespace kiln::driver
