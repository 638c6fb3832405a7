#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

/// Reads the comments that README.md describes.
namespace kiln::programs {

/// A tensor in a form that holds every dtype exactly.
struct Numbers {
  std::vector<int64_t> shape;
  std::vector<long double> elements;
  double tolerance = 0;  // Relative, for a computed result.
};

Numbers readNumbers(const std::string& text);

/// `name=value`, by name.
using Words = std::map<std::string, std::string>;

struct Expectation {
  int line = 0;
  bool nativeOnly = false;
  std::string entry;
  Words arguments;
  Words results;
  std::optional<std::string> failure;
};

struct ProgramFile {
  explicit ProgramFile(std::string path);

  std::string path;
  std::map<std::string, int64_t> dims;
  std::vector<Expectation> expectations;
  std::vector<int> failingLines;
};

struct RefusedProgram {
  struct Message {
    int line;
    std::string severity;
    std::string pattern;
  };
  std::string text;  // With the lines of its file.
  std::vector<Message> messages;
};

std::vector<RefusedProgram> readRefusedPrograms(const std::string& path);

/// The names of a folder's `.kiln` files, without that ending.
std::vector<std::string> programsIn(const std::string& folder);

}  // namespace kiln::programs
