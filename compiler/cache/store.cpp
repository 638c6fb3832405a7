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

std::string checksumOf(const std::string& key, std::string_view value) {
  return Digest().add(key).add(value).text();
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

std::optional<std::string> Store::find(const std::string& key) const {
  const fs::path path = (folder_ / key).concat(kExtension);
  std::error_code ignored;
  if (fs::file_size(path, ignored) > capacity_) return std::nullopt;
  std::optional<std::string> value = readOrdinaryFile(path);
  if (!value) return std::nullopt;
  const std::string checksum = value->substr(0, Digest::kLength);
  value->erase(0, Digest::kLength);
  if (checksum != checksumOf(key, *value)) return std::nullopt;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return value;
}

void Store::add(const std::string& key, std::string_view value) const try {
  if (Digest::kLength + value.size() > capacity_) return;
  // What is kept here is run, so others must not be able to write it.
  if (fs::create_directories(folder_)) fs::permissions(folder_, fs::perms::owner_all);
  runtime::replaceFile((folder_ / key).concat(kExtension), checksumOf(key, value).append(value));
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

std::optional<std::string> readOrdinaryFile(const fs::path& path) {
  std::error_code notOrdinary;
  const uintmax_t size = fs::file_size(path, notOrdinary);
  if (notOrdinary) return std::nullopt;
  std::string contents(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(contents.data(), std::ssize(contents))) return std::nullopt;
  return contents;
}

}  // namespace kiln::cache
