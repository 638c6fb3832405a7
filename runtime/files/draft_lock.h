#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "runtime/files/descriptor.h"

namespace kiln::runtime {

/// A claim on the name `.kiln-ID.part`, which shows that its writer is alive: the kernel releases the lock on
/// `.kiln-ID.lock` however the process ends. The draft cannot be its own lock, since libraries replace it.
class DraftLock {
 public:
  static constexpr std::string_view kPrefix = ".kiln-";

  /// Claims a name that was never used. Messages call the file that is being written `name`.
  DraftLock(const std::filesystem::path& folder, std::string_view name);
  DraftLock(const DraftLock&) = delete;
  DraftLock& operator=(const DraftLock&) = delete;
  ~DraftLock();

  std::string draftPath() const;

 private:
  std::string stem_;
  Descriptor lock_;
};

/// Removes the drafts whose writers were killed, with what libraries had begun to write beside them.
void removeAbandonedDrafts(const std::filesystem::path& folder);

}  // namespace kiln::runtime
