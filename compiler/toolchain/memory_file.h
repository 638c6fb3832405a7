#pragma once

#include <span>
#include <string>
#include <string_view>

namespace kiln::toolchain {

/// Bytes in memory that have a path, for the parts of LLVM that read only real files. Failures are
/// std::system_error.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view contents) : MemoryFile(std::span(&contents, 1)) {}
  explicit MemoryFile(std::span<const std::string_view> pieces);
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile();

  std::string path() const;

 private:
  int descriptor_;
};

}  // namespace kiln::toolchain
