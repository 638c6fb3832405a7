#pragma once

#include <memory>
#include <string>

#include "runtime/include/kiln/abi.h"

namespace kiln::runtime {

/// A built model, loaded into this process for as long as a copy of this exists.
class Library {
 public:
  explicit Library(const std::string& path);

  const kiln_descriptor& descriptor() const { return *descriptor_; }

 private:
  std::shared_ptr<void> handle_;
  const kiln_descriptor* descriptor_;
};

/// Whether `path` is named like a shared library, or is a library of either kind.
bool isLibrary(const std::string& path);

}  // namespace kiln::runtime
