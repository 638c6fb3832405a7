#pragma once

#include <memory>
#include <span>
#include <string>

#include "runtime/files/retained_file.h"
#include "runtime/include/kiln/abi.h"

namespace kiln::runtime {

/// A built model, loaded into this process for as long as a copy of this exists.
class Library {
 public:
  explicit Library(const std::string& path);

  const kiln_descriptor& descriptor() const { return *descriptor_; }
  /// The file as it was loaded, even if it has since been deleted or replaced.
  std::span<const std::byte> bytes() const { return file_->bytes(); }
  /// Of the external weights beside it, or "" if it has none.
  const std::string& weightsPath() const { return weightsPath_; }

 private:
  std::shared_ptr<void> handle_;
  const kiln_descriptor* descriptor_;
  std::shared_ptr<RetainedFile> file_;
  std::string weightsPath_;
};

/// Whether `path` is named like a shared library, or is a library of either kind.
bool isLibrary(const std::string& path);

}  // namespace kiln::runtime
