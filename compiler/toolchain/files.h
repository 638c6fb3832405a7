#pragma once

#include <span>
#include <string>
#include <string_view>

// Failures here are std::system_error.

namespace kiln::toolchain {

/// Bytes in memory that have a path, for the parts of LLVM that read only real files.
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

/// A file that is written beside its destination, and takes that place whole or not at all.
class PendingFile {
 public:
  explicit PendingFile(std::string destination, std::string_view contents = {});
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  const std::string& path() const { return path_; }
  void commit();

 private:
  std::string destination_;
  std::string path_;
};

}  // namespace kiln::toolchain
