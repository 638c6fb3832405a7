#include "compiler/cache/store.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <vector>

#include "compiler/toolchain/digest.h"
#include "runtime/files/atomic_file.h"
#include "runtime/text.h"

namespace kiln::cache {
namespace {

namespace fs = std::filesystem;
using runtime::AtomicFile;
using toolchain::Digest;

constexpr uint64_t kDefaultCapacity = uint64_t{512} << 20;
constexpr std::string_view kExtension = ".kiln-cache";
/// A draft that is this old was left by a killed process.
constexpr std::chrono::minutes kDraftLifetime(10);

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

fs::path defaultFolder() {
  if (const fs::path caches = variable("XDG_CACHE_HOME"); caches.is_absolute()) return caches / "kiln";
  const fs::path home = variable("HOME");
  return home.is_absolute() ? home / ".cache/kiln" : fs::path();
}

std::string checksumOf(const std::string& key, const std::string& digest) {
  return Digest().add(key).add(digest).text();
}

/// Gives the digest of the rest of a file, or nothing if that cannot be read. It is streamed, as a library
/// may hold gigabytes of weights.
std::optional<std::string> digestOfRest(std::istream& file, AtomicFile* copy = nullptr) {
  Digest digest;
  std::string block(size_t{1} << 16, '\0');
  while (file.read(block.data(), std::ssize(block)).gcount() > 0) {
    const std::string_view read(block.data(), file.gcount());
    digest.add(read);
    if (copy) copy->write(read);
  }
  return file.eof() && !file.bad() ? std::optional(digest.text()) : std::nullopt;
}

}  // namespace

std::optional<Store> Store::fromEnvironment() {
  const std::string size = variable("KILN_CACHE_SIZE");
  const uint64_t capacity = size.empty() ? kDefaultCapacity : runtime::parseSize(size, "KILN_CACHE_SIZE");
  fs::path folder = variable("KILN_CACHE_DIR");
  if (folder.empty()) folder = defaultFolder();
  if (capacity == 0 || folder.empty()) return std::nullopt;
  return Store(folder, capacity);
}

bool Store::find(const std::string& key, const std::string& path) const {
  const fs::path stored = (folder_ / key).concat(kExtension);
  std::error_code ignored;
  if (fs::file_size(stored, ignored) > capacity_) return false;
  std::ifstream file(stored, std::ios::binary);
  std::string checksum(Digest::kLength, '\0');
  if (!file.read(checksum.data(), std::ssize(checksum))) return false;
  AtomicFile copy(path);
  const std::optional<std::string> digest = digestOfRest(file, &copy);
  if (!digest || checksum != checksumOf(key, *digest)) return false;
  copy.commitUnflushed();
  fs::last_write_time(stored, fs::file_time_type::clock::now(), ignored);
  return true;
}

void Store::add(const std::string& key, const std::string& path) const try {
  if (Digest::kLength + fs::file_size(path) > capacity_) return;
  const std::optional<std::string> digest = digestOfFile(path);
  if (!digest) return;
  // What is kept here is run, so others must not be able to write it.
  if (fs::create_directories(folder_)) fs::permissions(folder_, fs::perms::owner_all);
  AtomicFile stored((folder_ / key).concat(kExtension));
  stored.write(checksumOf(key, *digest));
  std::ifstream file(path, std::ios::binary);
  if (digestOfRest(file, &stored) != digest) return;
  stored.commitUnflushed();
  trim();
} catch (const std::runtime_error&) {
  return;  // The value is made again next time.
}

void Store::trim() const {
  struct Value {
    fs::file_time_type used;
    uint64_t bytes;
    fs::path path;
  };
  std::vector<Value> values;
  std::error_code gone;  // Others may be removing the same files.
  const auto abandoned = fs::file_time_type::clock::now() - kDraftLifetime;
  for (const fs::directory_entry& file : fs::directory_iterator(folder_)) {
    const fs::file_time_type used = file.last_write_time(gone);
    const uint64_t bytes = file.file_size(gone);
    if (gone) continue;
    if (file.path().extension() == kExtension) {
      values.push_back({used, bytes, file.path()});
    } else if (file.path().filename().string().starts_with(AtomicFile::kDraftPrefix) && used < abandoned) {
      fs::remove(file.path(), gone);
    }
  }
  std::ranges::sort(values, std::greater(), &Value::used);
  uint64_t total = 0;
  for (const Value& value : values) {
    total += value.bytes;
    if (total > capacity_) fs::remove(value.path, gone);
  }
}

std::optional<std::string> digestOfFile(const fs::path& path) {
  std::error_code absent;
  if (!fs::is_regular_file(path, absent)) return std::nullopt;
  std::ifstream file(path, std::ios::binary);
  return digestOfRest(file);
}

}  // namespace kiln::cache
