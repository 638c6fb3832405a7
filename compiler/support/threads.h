#pragma once

#include <cstddef>
#include <functional>

namespace kiln {

/// Runs `work` with room for deep recursion. What it throws is thrown here. When memory is short it starts no
/// thread, and callers take turns.
void runOnLargeStack(const std::function<void()>& work);

/// Calls `task(i)` for each i below `count`, in order of start, on as many CPUs as there are and
/// memory allows.
void runInParallel(size_t count, const std::function<void(size_t)>& task);

}  // namespace kiln
