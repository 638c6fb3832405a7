#pragma once

namespace kiln::toolchain {

/// While one lives, a fatal error of LLVM's on this thread throws `InternalError`, a failed allocation throws
/// `std::bad_alloc`, and the process goes on.
/// LLVM's own frames are left without their destructors, so what they worked on must not be touched again.
class FatalErrorsThrow {
 public:
  FatalErrorsThrow();
  ~FatalErrorsThrow();
  FatalErrorsThrow(const FatalErrorsThrow&) = delete;
  FatalErrorsThrow& operator=(const FatalErrorsThrow&) = delete;

 private:
  const void* stackTrace_;
};

}  // namespace kiln::toolchain
