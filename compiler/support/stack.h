#pragma once

#include <cstddef>
#include <functional>

namespace kiln {

/// Runs `work` on this thread, but on a new stack of the given size. What it throws is thrown here.
///
/// The stack is mapped whole beforehand. A main thread's own grows on demand, and one that cannot because the
/// heap has taken the last of the address space kills the process.
void runOnNewStack(size_t bytes, const std::function<void()>& work);

}  // namespace kiln
