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
  // By thread, since the name is free for a moment while the linker replaces a draft.
  for (int attempt = 0; !draft_; ++attempt) {
    draftPath_ =
        fs::path(target_).replace_filename(fmt::format("{}{}-{}.part", kDraftPrefix, gettid(), attempt));
    draft_ = Descriptor(open(draftPath_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!draft_ && errno != EEXIST) throw cannotWrite(path_);
  }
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
}

void replaceFile(const std::string& path, std::string_view contents) {
  AtomicFile file(path);
  file.write(contents);
  file.commitUnflushed();
}

}  // namespace kiln::runtime
