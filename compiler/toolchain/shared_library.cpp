#include "compiler/toolchain/shared_library.h"

#include "compiler/toolchain/embedded.h"
#include "compiler/toolchain/lld.h"

namespace kiln::toolchain {

void linkSharedLibrary(std::span<const std::string> objects, Architecture architecture,
                       const std::string& soname, const std::string& path) {
  std::vector<std::string_view> inputs(objects.begin(), objects.end());
  for (const EmbeddedFile& file : prebuiltFiles()) {
    if (file.path.starts_with(nameOf(architecture))) inputs.push_back(file.contents);
  }
  // Binding now keeps the loader's work out of the first call.
  link({"-shared", "-soname=" + soname, "-zdefs", "-znow", "-znoexecstack", "-Bsymbolic", "--as-needed",
        "--gc-sections", "--eh-frame-hdr"},
       inputs, path);
}

}  // namespace kiln::toolchain
