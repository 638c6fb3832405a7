#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runtime/files/descriptor.h"
#include "runtime/files/draft_lock.h"

namespace kiln::runtime {

/// A file that is written under another name and takes the place of `path` only when it is complete.
/// Until `commit`, and if that is never called, whatever is at `path` stays as it was. Making one
/// removes the drafts that killed processes left in the same folder.
class AtomicFile {
 public:
  /// What the name of every draft starts with.
  static constexpr std::string_view kDraftPrefix = DraftLock::kPrefix;

  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  /// Throws now what writing to `path` would throw after all the work is done.
  static void checkWritable(const std::string& path) { const AtomicFile trial(path); }

  const std::string& path() const { return path_; }
  /// Where the contents are until then, for libraries that insist on writing a file themselves.
  const std::string& draftPath() const { return draftPath_; }

  void write(std::span<const std::byte> bytes) { draft_.write(bytes, path_); }
  void write(std::string_view text) { write(asBytes(text)); }
  /// Waits until the contents are on the disk, so that even a power cut leaves one version whole.
  void commit();
  /// For what can be made again.
  void commitUnflushed();

 private:
  std::string path_;
  std::string target_;  // `path_` with symbolic links followed, so that they survive.
  std::optional<DraftLock> lock_;
  std::string draftPath_;
  Descriptor draft_;
};

/// Writes a whole file that can be made again.
void replaceFile(const std::string& path, std::string_view contents);

/// Whether writing one would replace the other. They need not exist yet.
bool isSameFile(const std::string& one, const std::string& other);

}  // namespace kiln::runtime
