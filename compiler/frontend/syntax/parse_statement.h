#pragma once

#include "compiler/frontend/syntax/ast.h"
#include "compiler/frontend/syntax/token_stream.h"

namespace kiln::frontend {

/// A function's statements and their braces. Checks that each `return`, `collect`, `break` and
/// `continue` is in its place.
ast::Block parseBody(TokenStream& tokens, ast::Function::Kind kind);

/// A `param` or `state`, from its first word.
ast::Stored parseStored(TokenStream& tokens);

/// Throws if a statement or declaration starts with a reserved word used as a name, or as only Python's do.
void refuseMistakenStart(const TokenStream& tokens);

}  // namespace kiln::frontend
