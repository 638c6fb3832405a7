#pragma once

#include "codegen_templates/common/types.h"

namespace kn {
namespace {

/// While it lives, this thread rounds to nearest and traps on nothing, whatever its host had set. Threads
/// that it starts inherit that.
class FloatMode {
 public:
  explicit FloatMode(bool flushesSubnormals = false) : saved_(read()) {
    write(flushesSubnormals ? kStandard | kFlush : kStandard);
  }
  ~FloatMode() { write(saved_); }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;

 private:
#if defined(__aarch64__)
  using Mode = u64;
  static constexpr Mode kStandard = 0;
  static constexpr Mode kFlush = 1U << 24U;
  static Mode read() {
    Mode mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(Mode mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
  using Mode = u32;
  static constexpr Mode kStandard = 0x1f80;
  static constexpr Mode kFlush = 0x8040;  // Results and operands.
  static Mode read() {
    Mode mode = 0;
    asm volatile("stmxcsr %0" : "=m"(mode));
    return mode;
  }
  static void write(Mode mode) { asm volatile("ldmxcsr %0" : : "m"(mode) : "memory"); }
#endif

  Mode saved_;
};

}  // namespace
}  // namespace kn
