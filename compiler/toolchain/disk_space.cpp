#include "compiler/toolchain/disk_space.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>

namespace kiln::toolchain {

void requireSpaceBeside(const std::string& path, std::span<const std::string_view> inputs) {
  constexpr off_t kHeadersAndPadding = off_t{64} << 10;
  off_t bytes = kHeadersAndPadding;
  for (const std::string_view input : inputs) bytes += std::ssize(input);

  // Taking the space also meets quotas and limits on a file's size, which asking how much is free would not.
  std::string trialPath = path + ".XXXXXX";
  const int trial = mkostemp(trialPath.data(), O_CLOEXEC);
  int error = errno;
  if (trial >= 0) {
    unlink(trialPath.c_str());
    do error = posix_fallocate(trial, 0, bytes);
    while (error == EINTR);
    close(trial);
  }
  if (error != 0)
    throw std::filesystem::filesystem_error("cannot write", path, {error, std::generic_category()});
}

}  // namespace kiln::toolchain
