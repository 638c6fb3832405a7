#include "compiler/driver/excerpt.h"

#include <cctype>
#include <sstream>

#include "compiler/support/diagnostic.h"

namespace kiln::driver {
namespace {

/// In all three languages, only a function's first and last lines start in the first column.
bool opensFunction(const std::string& line, const std::string& name) {
  const size_t found = line.find(name);
  if (found == std::string::npos || line.find_first_of(" \t#/;@!.") == 0 || line.starts_with("declare"))
    return false;
  return !line.ends_with(';') && std::isdigit(static_cast<unsigned char>(line[found + name.size()])) == 0;
}

bool closesFunction(const std::string& line) {
  return line.starts_with('}') || line.starts_with(".Lfunc_end");
}

}  // namespace

std::string excerptKernel(const std::string& listing, const std::string& kernel) {
  std::string excerpt;
  bool isInside = false;
  std::istringstream lines(listing);
  for (std::string line; std::getline(lines, line);) {
    isInside = isInside || opensFunction(line, kernel);
    if (isInside) excerpt += line + '\n';
    if (closesFunction(line)) isInside = false;
  }
  if (excerpt.empty())
    throw OptionError("there is no kernel `{}`; `kiln bench --profile` lists their names", kernel);
  return excerpt;
}

}  // namespace kiln::driver
