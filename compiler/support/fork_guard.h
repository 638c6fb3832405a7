#pragma once

namespace kiln {

/// While one lives, `fork` waits. A child would otherwise inherit the locks and half-changed globals of
/// Clang, LLD and the loader, without the thread that was using them. A thread may hold only one at a time.
class ForkGuard {
 public:
  ForkGuard();
  ~ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
};

}  // namespace kiln
