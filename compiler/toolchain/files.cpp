#include "compiler/toolchain/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>

namespace kiln::toolchain {
namespace {

/// Returns zero or an error number.
int writeAll(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return errno;
    if (written > 0) bytes.remove_prefix(written);
  }
  return 0;
}

[[noreturn]] void failToWrite(const std::string& what, int error) {
  throw std::system_error(error, std::generic_category(), "cannot write " + what);
}

}  // namespace

MemoryFile::MemoryFile(std::span<const std::string_view> pieces)
    : descriptor_(memfd_create("kiln", MFD_CLOEXEC)) {
  if (descriptor_ < 0) failToWrite("a file in memory", errno);
  for (const std::string_view piece : pieces) {
    if (const int error = writeAll(descriptor_, piece)) {
      close(descriptor_);
      failToWrite("a file in memory", error);
    }
  }
}

MemoryFile::~MemoryFile() { close(descriptor_); }

std::string MemoryFile::path() const { return fmt::format("/proc/self/fd/{}", descriptor_); }

PendingFile::PendingFile(std::string destination, std::string_view contents)
    : destination_(std::move(destination)) {
  // Renaming would replace a device such as /dev/null.
  struct stat status{};
  if (stat(destination_.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    failToWrite(destination_, S_ISDIR(status.st_mode) ? EISDIR : EINVAL);
  }
  const std::string folder = destination_.substr(0, destination_.rfind('/') + 1);
  int descriptor = -1;
  for (int attempt = 0; descriptor < 0; ++attempt) {
    path_ = fmt::format("{}.kiln-{}-{}", folder, gettid(), attempt);
    descriptor = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0 && errno != EEXIST) failToWrite(destination_, errno);
  }
  const int error = writeAll(descriptor, contents);
  if (close(descriptor) != 0 || error != 0) {
    const int cause = error != 0 ? error : errno;
    unlink(path_.c_str());
    failToWrite(destination_, cause);
  }
}

PendingFile::~PendingFile() {
  if (!path_.empty()) unlink(path_.c_str());
}

void PendingFile::commit() {
  if (rename(path_.c_str(), destination_.c_str()) != 0) failToWrite(destination_, errno);
  path_.clear();
}

}  // namespace kiln::toolchain
