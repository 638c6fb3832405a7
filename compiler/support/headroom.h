#pragma once

#include <cstdint>

// Clang, LLD, NVRTC and the loader cannot fail cleanly when memory runs out, and under a cgroup's limit
// nothing can. So each starts only if there is room for it.

namespace kiln {

inline constexpr int64_t kMebibyte = int64_t{1} << 20U;

/// The bytes that the process can still take from the system, under all of its limits.
int64_t headroom();

/// Throws std::system_error with ENOMEM unless this thread can allocate so many bytes.
void requireHeadroom(int64_t bytes);

}  // namespace kiln
