#pragma once

#include <list>
#include <string>
#include <vector>

#include "compiler/toolchain/clang.h"
#include "runtime/files/atomic_file.h"

namespace kiln::driver {

/// A library's sources in a folder, with the headers that they include and a Makefile. They need nothing
/// else. No file takes its place before `commit`.
class SavedSources {
 public:
  explicit SavedSources(const std::string& folder);

  /// Gives its path.
  std::string addFile(const std::string& name, std::string_view contents);
  /// For contents that are too large to hold.
  runtime::AtomicFile& startFile(const std::string& name);
  void addCode(const std::string& name, const std::string& code);
  void addUnit(const toolchain::Unit& unit);
  void commit(const std::string& library);

 private:
  void addSource(const std::string& name, const std::string& text);

  std::string folder_;
  bool holdsEarlierSave_;  // Only then may files be replaced.
  std::list<runtime::AtomicFile> files_;
  std::vector<std::string> headers_;
  std::vector<std::string> objects_;
  std::string rules_;
};

}  // namespace kiln::driver
