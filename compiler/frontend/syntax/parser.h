#pragma once

#include <vector>

#include "compiler/frontend/syntax/ast.h"

namespace kiln::frontend {

/// A file's declarations, which refer to its text. Throws a Diagnostic at the first fault.
std::vector<ast::Declaration> parseFile(const SourceFile& file);

}  // namespace kiln::frontend
