#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "compiler/driver/variant.h"

namespace kiln::driver {

/// Stores a file of the given name, made of the pieces, and gives its path.
using FileStore =
    std::function<std::string(const std::string& name, std::span<const std::string_view> pieces)>;

/// A model's kernels as NVRTC compiled them: a cubin for each `sm_` architecture, and PTX for any newer GPU.
class GpuImages {
 public:
  GpuImages(const Variant& variant, const Platform& platform, codegen::Citations citations);

  const std::string& source() const { return source_.text; }
  /// What embeds the images in a library.
  toolchain::Unit unit(const FileStore& store, int64_t tableBytes) const;

 private:
  const Variant& variant_;
  const Platform& platform_;
  codegen::CudaSource source_;
  std::vector<std::pair<std::string, std::string>>
      images_;  // File names and contents, in the order to try them.
};

/// The PTX for the oldest architecture, after a table in comments of what each kernel takes from each GPU.
std::string annotatedPtx(const Variant& variant, const Platform& platform);

}  // namespace kiln::driver
