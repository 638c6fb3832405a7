#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace kiln {

/// A whole regular file as read-only memory, which takes no room until it is read. Failures are
/// std::filesystem::filesystem_error.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);

  std::string_view contents() const { return {data_.get(), size_}; }
  /// A pointer to a part of the contents, which keeps the mapping.
  std::shared_ptr<const std::byte> share(std::string_view part) const {
    return {data_, reinterpret_cast<const std::byte*>(part.data())};
  }
  /// As dropPages(), for all of it. Reading one byte may have mapped megabytes around it.
  void dropAllPages() const;

 private:
  std::shared_ptr<const char> data_;
  size_t size_;
};

/// Takes the pages under a part of a MappedFile out of the process. They come back when next read.
void dropPages(std::string_view part);

}  // namespace kiln
