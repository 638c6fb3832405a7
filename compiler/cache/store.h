#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace kiln::cache {

/// A folder of values by key, which any number of processes share without a lock: a file takes its name only
/// when it is whole, and carries a checksum. Whatever goes wrong with the folder is only a miss.
class Store {
 public:
  Store(std::filesystem::path folder, uint64_t capacity) : folder_(std::move(folder)), capacity_(capacity) {}

  /// The one that KILN_CACHE_DIR and KILN_CACHE_SIZE describe, unless they turn it off.
  static std::optional<Store> fromEnvironment();

  /// Copies a key's value to `path`, if it has one. A key is the text of a Digest.
  bool find(const std::string& key, const std::string& path) const;
  /// Takes a file's contents as the value. Also removes those that were used longest ago, until the rest fit.
  void add(const std::string& key, const std::string& path) const;

 private:
  void trim() const;

  std::filesystem::path folder_;
  uint64_t capacity_;
};

/// The digest of a file's contents. Nothing if it cannot be read, or is something else, such as a pipe.
std::optional<std::string> digestOfFile(const std::filesystem::path& path);

}  // namespace kiln::cache
