#pragma once

#include <string>
#include <string_view>

#include "compiler/support/target.h"
#include "compiler/toolchain/clang.h"

namespace kiln::toolchain {

/// The unit that defines a family of routines, such as "matmul", for a dtype. It is the same for every model.
Unit routineUnit(std::string_view family, std::string_view dtype, const InstructionSet& instructions);

/// The part of a library that is the same for every model.
Unit shellUnit(Architecture architecture, TargetKind target);

/// Where a unit's object is among the prebuilt files, if it was compiled when Kiln was built.
std::string prebuiltPath(const Unit& unit);

}  // namespace kiln::toolchain
