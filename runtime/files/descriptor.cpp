#include "runtime/files/descriptor.h"

#include <unistd.h>

#include <cerrno>

#include "runtime/text.h"

namespace kiln::runtime {

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

void Descriptor::write(std::span<const std::byte> bytes, std::string_view name) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(number_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) throw cannotWrite(name);
    if (written > 0) bytes = bytes.subspan(written);
  }
}

Error cannotWrite(std::string_view name) { return badInput(name, "cannot write: {}", systemMessage(errno)); }

}  // namespace kiln::runtime
