#pragma once

#include <string_view>

#include "compiler/ir/module.h"
#include "compiler/report/anatomy.h"

// Each line of a text, with the line of the model that it came from.

namespace kiln::report {

Listing citeSource(const SourceFile& file);
std::vector<CitedLine> citeIr(const ir::Module& module);
/// For code with directives, which are taken out.
std::vector<CitedLine> citeCode(std::string_view code);
/// For assembly with debug information. Only the labels and instructions of functions are kept.
std::vector<CitedLine> citeAssembly(std::string_view assembly, const ir::Module& module);

}  // namespace kiln::report
