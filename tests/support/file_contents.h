#pragma once

#include <fstream>
#include <sstream>
#include <string>

namespace kiln {

/// A whole file, or "" if there is none.
inline std::string readContents(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

inline void writeContents(const std::string& path, std::string_view contents) {
  std::ofstream(path, std::ios::binary) << contents;
}

}  // namespace kiln
