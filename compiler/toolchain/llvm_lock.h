#pragma once

#include <shared_mutex>

namespace kiln::toolchain {

/// Guards the globals of LLVM and LLD. Compilations share it. A link holds it alone, because LLD keeps its
/// state in globals and resets LLVM's options.
inline std::shared_mutex& llvmLock() {
  static std::shared_mutex lock;
  return lock;
}

}  // namespace kiln::toolchain
