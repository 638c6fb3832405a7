#pragma once

#include <functional>

#include "compiler/schedule/loop_ir/loop_ir.h"

// What the statements of a GPU's host ask of their devices. The calls are those of cuda/host/entry.h.

namespace kiln::schedule {

/// A bit for each of a model's devices.
using DeviceSet = uint32_t;
inline constexpr DeviceSet kAllDevices = ~DeviceSet{0};

inline DeviceSet only(int device) { return DeviceSet{1} << device; }

/// Null unless the statement launches a kernel.
const Grid* gridOf(const Statement& statement);

/// The call that takes the frame in what the statement itself evaluates, or null.
const Apply* frameCallIn(const Statement& statement);
Apply* frameCallIn(Statement& statement);
bool calls(const Statement& statement, std::string_view function);

/// The device that an operand of such a call names.
int deviceOperand(const Apply& call, size_t operand);

/// Whether the statement or any inside it passes the test. Kernels are searched too.
bool containsStatement(const Statement& statement, const std::function<bool(const Statement&)>& test);

/// Whether the statement may break out of the loop around it.
bool mayBreakOut(const Statement& statement);

/// A statement with the origin of another, that calls `function(frame, operands…)`.
Statement hostCall(const Statement& beside, std::string function, std::vector<Expr> operands);

}  // namespace kiln::schedule
