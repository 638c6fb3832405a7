#pragma once

#include <cstddef>
#include <functional>

namespace kiln {

/// Runs `work` on a thread with room for deep recursion, or here if the system grants no thread.
/// What it throws is thrown here.
void runOnLargeStack(const std::function<void()>& work);

/// Calls `task(i)` for each i below `count`, in order of start, on as many CPUs as there are.
void runInParallel(size_t count, const std::function<void(size_t)>& task);

}  // namespace kiln
