#pragma once

#include <cstddef>
#include <mutex>
#include <span>
#include <string>

namespace kiln::runtime {

/// Keeps a file readable after it is deleted or replaced. Until it is read, that takes one page of address
/// space, and no file descriptor.
class RetainedFile {
 public:
  explicit RetainedFile(const std::string& path);
  RetainedFile(const RetainedFile&) = delete;
  RetainedFile& operator=(const RetainedFile&) = delete;
  ~RetainedFile();

  /// Any thread may ask.
  std::span<const std::byte> bytes();

 private:
  std::string path_;
  size_t size_ = 0;
  std::mutex mutex_;
  void* mapping_ = nullptr;
  size_t mappedBytes_ = 1;
};

}  // namespace kiln::runtime
