#pragma once

#include <string>
#include <vector>

#include "compiler/ir/module.h"

namespace kiln::ir {

struct PrintedLine {
  std::string text;
  Origin origin;  // Of the node that it shows, or shows a part of.
};

std::vector<PrintedLine> printLines(const Function& function);
std::string toString(const Function& function);
std::string toString(const Module& module);

}  // namespace kiln::ir
