#pragma once

#include <string>

#include "compiler/ir/module.h"

namespace kiln::ir {

std::string toString(const Function& function);
std::string toString(const Module& module);

}  // namespace kiln::ir
