#pragma once

#include <string>
#include <vector>

namespace kiln::driver {

/// Spells out `native` and, for no names, the default. The oldest comes first, and each once. Throws
/// OptionError for a malformed name, and DeviceError for `native` on a machine without a GPU.
std::vector<std::string> resolveCudaArchitectures(const std::vector<std::string>& names);

/// What suits this machine's GPUs; nothing if it has none. Throws DeviceError if all are too old for NVRTC.
std::vector<std::string> nativeCudaArchitectures();

}  // namespace kiln::driver
