#include "runtime/files/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "runtime/error.h"
#include "runtime/text.h"

namespace kiln::runtime {

namespace fs = std::filesystem;

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)), target_(path_) {
  struct stat existing{};
  const bool exists = stat(path_.c_str(), &existing) == 0;
  if (exists) {
    if (!S_ISREG(existing.st_mode)) throw badInput(path_, "cannot write: it is not an ordinary file");
    target_ = fs::canonical(path_);
  }
  for (int attempt = 0; !draft_; ++attempt) {
    draftPath_ = fs::path(target_).replace_filename(fmt::format(".kiln-{}-{}.part", getpid(), attempt));
    draft_ = Descriptor(open(draftPath_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!draft_ && errno != EEXIST) throw badInput(path_, "cannot write: {}", systemMessage(errno));
  }
  if (exists) fchmod(draft_.number(), existing.st_mode & ACCESSPERMS);
}

AtomicFile::~AtomicFile() {
  if (draft_) unlink(draftPath_.c_str());
}

void AtomicFile::commit() {
  // By name, since a library may have replaced the draft. The contents must reach the disk before the name
  // does.
  const Descriptor contents(open(draftPath_.c_str(), O_RDONLY | O_CLOEXEC));
  if (!contents || fsync(contents.number()) != 0 || std::rename(draftPath_.c_str(), target_.c_str()) != 0) {
    throw badInput(path_, "cannot write: {}", systemMessage(errno));
  }
  draft_ = Descriptor();
}

}  // namespace kiln::runtime
