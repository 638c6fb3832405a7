// Includes point one way.

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <sstream>

#include "tests/support/file_contents.h"

namespace kiln {
namespace {

/// What stands between `opening` and one of `closings`, in each line that starts with it.
std::vector<std::string> argumentsOf(const std::string& path, const std::string& opening,
                                     const char* closings) {
  std::vector<std::string> found;
  std::istringstream lines(readContents(path));
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(opening)) continue;
    found.push_back(
        line.substr(opening.size(), line.find_first_of(closings, opening.size()) - opening.size()));
  }
  return found;
}

using Rule = std::function<bool(const std::string& file, const std::string& header)>;

void expectOfIncludes(const std::string& folder, const Rule& isAllowed) {
  int count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.path().extension() != ".h" && entry.path().extension() != ".cpp") continue;
    for (const char* opening : {"#include \"", "#include <"}) {
      for (const std::string& header : argumentsOf(entry.path(), opening, "\">")) {
        EXPECT_TRUE(isAllowed(entry.path(), header)) << entry.path() << " includes " << header;
        ++count;
      }
    }
  }
  EXPECT_GT(count, 0);
}

TEST(Layering, AStageIncludesOnlyEarlierOnes) {
  std::vector<std::string> stages = argumentsOf("compiler/CMakeLists.txt", "add_subdirectory(", ")");
  stages.insert(stages.begin(), "include");
  const auto placeOf = [&](const std::string& path) {
    return std::ranges::find_if(
        stages, [&](const std::string& stage) { return path.starts_with("compiler/" + stage + "/"); });
  };
  expectOfIncludes("compiler", [&](const std::string& file, const std::string& header) {
    if (header.starts_with("compiler/"))
      return placeOf(file) != stages.end() && placeOf(header) <= placeOf(file);
    return !header.starts_with("tools/") && !header.starts_with("tests/");
  });
}

TEST(Layering, OnlyTheToolchainIncludesLlvm) {
  for (const char* folder : {"compiler", "runtime", "tools", "python"}) {
    expectOfIncludes(folder, [](const std::string& file, const std::string& header) {
      const bool isLlvm =
          header.starts_with("llvm/") || header.starts_with("clang/") || header.starts_with("lld/");
      return !isLlvm || file.starts_with("compiler/toolchain/");
    });
  }
}

TEST(Layering, TheRuntimeDoesWithoutTheCompiler) {
  expectOfIncludes("runtime", [](const std::string& /*file*/, const std::string& header) {
    return !header.starts_with("compiler/") && !header.starts_with("tools/");
  });
}

TEST(Layering, TheTemplatesIncludeOnlyEachOtherAndTheAbi) {
  expectOfIncludes("codegen_templates", [](const std::string& /*file*/, const std::string& header) {
    return header.starts_with("codegen_templates/") || header == "runtime/include/kiln/abi.h";
  });
}

}  // namespace
}  // namespace kiln
