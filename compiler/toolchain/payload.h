#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "compiler/toolchain/cpu.h"

namespace kiln::toolchain {

/// Large read-only data, which is added to a library after it is linked. Clang and LLD would each hold
/// several copies, so they see only a placeholder. It comes last in memory, where any size keeps code and
/// other data within reach of each other.
struct Payload {
  /// A huge page, so that the kernel can map them.
  static constexpr int64_t kAlignment = int64_t{2} << 20;
  static constexpr std::string_view kSection = ".lrodata.kiln";

  /// Passes all its bytes to `sink`, in order.
  std::function<void(const std::function<void(std::string_view)>& sink)> write;
};

/// The section for the placeholder, with its flags, as the assembler takes them.
std::string payloadSection(Architecture architecture);

/// Has LLD put that section last, in a segment of its own.
std::string payloadLinkerScript();

/// These replace the placeholder. A failure to write is a std::filesystem::filesystem_error.
void appendToSharedLibrary(const std::string& path, const Payload& payload);
void appendToArchive(const std::string& path, const Payload& payload);

}  // namespace kiln::toolchain
