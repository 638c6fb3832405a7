#pragma once

#include <span>

#include "compiler/schedule/loop_ir/loop_ir.h"

/// A *gate* lets a kernel see for itself whether a check on its device has failed, and then do nothing. So
/// the host need not wait for the checks before it launches what must not follow a failure.
///
///     void kernel_9_w(KernelFrame frame, f32* w, const f32* d_w) {
///       if (checksPassed(frame)) { w[i] -= 0.1f * d_w[i]; }
///     }
namespace kiln::schedule {

enum class Gate : uint8_t {
  AfterChecks,  // The kernels hold no checks of their own.
  AmidChecks,
};

/// Gives one to every kernel that the statements launch.
void addGates(std::span<Statement> statements, Gate gate);

/// Neither a copy nor one of NVIDIA's libraries can have a gate.
bool onlyKernelsWriteState(std::span<const Statement> statements);

/// Whether a function of `codegen_templates` is the test of a gate.
bool isGate(const std::string& function);

}  // namespace kiln::schedule
