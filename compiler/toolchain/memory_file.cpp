#include "compiler/toolchain/memory_file.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace kiln::toolchain {

MemoryFile::MemoryFile(std::span<const std::string_view> pieces)
    : descriptor_(memfd_create("kiln", MFD_CLOEXEC)) {
  const auto fail = [&] {
    const int error = errno;
    if (descriptor_ >= 0) close(descriptor_);
    throw std::system_error(error, std::generic_category(), "cannot write a file in memory");
  };
  if (descriptor_ < 0) fail();
  for (std::string_view rest : pieces) {
    while (!rest.empty()) {
      const ssize_t written = TEMP_FAILURE_RETRY(write(descriptor_, rest.data(), rest.size()));
      if (written < 0) fail();
      rest.remove_prefix(written);
    }
  }
}

MemoryFile::~MemoryFile() { close(descriptor_); }

std::string MemoryFile::path() const { return fmt::format("/proc/self/fd/{}", descriptor_); }

}  // namespace kiln::toolchain
