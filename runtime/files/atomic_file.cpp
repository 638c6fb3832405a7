#include "runtime/files/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "runtime/error.h"

namespace kiln::runtime {

namespace fs = std::filesystem;

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)), target_(path_) {
  struct stat existing{};
  const bool exists = stat(path_.c_str(), &existing) == 0;
  if (exists) {
    if (!S_ISREG(existing.st_mode)) throw badInput(path_, "cannot write: it is not an ordinary file");
    target_ = fs::canonical(path_);
  }
  const fs::path folder = fs::path(target_).has_parent_path() ? fs::path(target_).parent_path() : ".";
  removeAbandonedDrafts(folder);  // First, since they may be what fills the disk.
  draftPath_ = lock_.emplace(folder, path_).draftPath();
  draft_ = Descriptor(open(draftPath_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!draft_) throw cannotWrite(path_);
  if (exists) fchmod(draft_.number(), existing.st_mode & ACCESSPERMS);
}

AtomicFile::~AtomicFile() {
  if (draft_) unlink(draftPath_.c_str());
}

void AtomicFile::commit() {
  // By name, since a library may have replaced the draft.
  const Descriptor contents(open(draftPath_.c_str(), O_RDONLY | O_CLOEXEC));
  if (!contents || fsync(contents.number()) != 0) throw cannotWrite(path_);
  commitUnflushed();
}

void AtomicFile::commitUnflushed() {
  if (std::rename(draftPath_.c_str(), target_.c_str()) != 0) throw cannotWrite(path_);
  draft_ = Descriptor();
  lock_.reset();
}

void replaceFile(const std::string& path, std::string_view contents) {
  AtomicFile file(path);
  file.write(contents);
  file.commitUnflushed();
}

bool isSameFile(const std::string& one, const std::string& other) {
  std::error_code unknown;
  if (fs::equivalent(one, other, unknown)) return true;
  const auto placeOf = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path, unknown), unknown);
  };
  return !placeOf(one).empty() && placeOf(one) == placeOf(other);
}

}  // namespace kiln::runtime
