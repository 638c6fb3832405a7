#pragma once

#include <functional>

#include "compiler/codegen/function_printer.h"
#include "compiler/codegen/scripts.h"

namespace kiln::codegen {

/// Prints the body of a function that runs a script. It captures the frame, and its task if it has one.
void printScript(FunctionPrinter& printer, const Script& script, const Captures& captures,
                 const std::function<const Callee&(const Step&)>& calleeOf);

}  // namespace kiln::codegen
