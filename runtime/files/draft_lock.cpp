#include "runtime/files/draft_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>

namespace kiln::runtime {
namespace {

constexpr const char* kDraftExtension = ".part";
constexpr const char* kLockExtension = ".lock";

/// `.kiln-12-34` for its lock, its draft, and a name that goes on from the draft's. Otherwise "".
std::string_view draftStemOf(std::string_view name) {
  if (!name.starts_with(DraftLock::kPrefix)) return {};
  const std::string_view stem =
      name.substr(0, name.find_first_not_of("0123456789-", DraftLock::kPrefix.size()));
  const std::string_view rest = name.substr(stem.size());
  return rest == kLockExtension || rest.starts_with(kDraftExtension) ? stem : std::string_view();
}

}  // namespace

DraftLock::DraftLock(const std::filesystem::path& folder, std::string_view name) {
  while (true) {
    const auto now = std::chrono::system_clock::now().time_since_epoch().count();
    stem_ = folder / fmt::format("{}{}-{}", kPrefix, gettid(), now);
    const std::string path = stem_ + kLockExtension;
    lock_ = Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!lock_ && errno == EEXIST) continue;
    if (!lock_) throw cannotWrite(name);
    // Until it is locked it looks abandoned, and another writer may remove it. Where the file system has no
    // locks, nobody else gets one either.
    const bool isTaken = flock(lock_.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!isTaken && access(path.c_str(), F_OK) == 0) return;
  }
}

DraftLock::~DraftLock() { unlink((stem_ + kLockExtension).c_str()); }

std::string DraftLock::draftPath() const { return stem_ + kDraftExtension; }

void removeAbandonedDrafts(const std::filesystem::path& folder) {
  std::error_code unreadable;
  for (std::filesystem::directory_iterator file(folder, unreadable), end; file != end;
       file.increment(unreadable)) {
    const std::string name = file->path().filename();
    const std::string_view stem = draftStemOf(name);
    if (stem.empty()) continue;
    const std::filesystem::path path = (folder / stem).concat(kLockExtension);
    const Descriptor lock(open(path.c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (lock ? flock(lock.number(), LOCK_EX | LOCK_NB) == 0 : errno == ENOENT) unlink(file->path().c_str());
  }
}

}  // namespace kiln::runtime
