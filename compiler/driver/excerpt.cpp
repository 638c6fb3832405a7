#include "compiler/driver/excerpt.h"

#include <algorithm>
#include <cctype>
#include <regex>
#include <sstream>

namespace kiln::driver {
namespace {

/// In all of these languages, only a function's first and last lines start in the first column.
bool opensFunction(const std::string& line, const std::string& name) {
  const size_t found = line.find(name);
  const bool isAside = line.find_first_of(" \t#/;@!.") == 0 && !line.starts_with(".visible .entry");
  if (found == std::string::npos || isAside || line.starts_with("declare")) return false;
  return !line.ends_with(';') && std::isdigit(static_cast<unsigned char>(line[found + name.size()])) == 0;
}

bool closesFunction(const std::string& line) { return line == "}" || line.starts_with(".Lfunc_end"); }

}  // namespace

std::string excerptFunctions(const std::string& listing, const std::vector<std::string>& names) {
  std::string excerpt;
  std::string comment;
  bool isInside = false;
  std::istringstream lines(listing);
  for (std::string line; std::getline(lines, line);) {
    if (!isInside &&
        std::ranges::any_of(names, [&](const std::string& name) { return opensFunction(line, name); })) {
      isInside = true;
      excerpt += (excerpt.empty() ? "" : "\n") + comment;
    }
    if (isInside) excerpt += line + '\n';
    if (closesFunction(line)) isInside = false;
    comment = line.starts_with("//") ? line + '\n' : "";
  }
  return excerpt;
}

std::vector<std::string> partsCalledIn(const std::string& kernels) {
  static const std::regex kCall(R"(part_\d+(?=\())");
  return {std::sregex_token_iterator(kernels.begin(), kernels.end(), kCall), {}};
}

}  // namespace kiln::driver
