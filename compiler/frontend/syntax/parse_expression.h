#pragma once

#include "compiler/frontend/syntax/ast.h"
#include "compiler/frontend/syntax/token_stream.h"

namespace kiln::frontend {

ast::ExpressionPtr parseExpression(TokenStream& tokens);

/// `a, b, c`
ast::Expressions parseExpressions(TokenStream& tokens);

/// One expression, or several as a list.
ast::ExpressionPtr parseValues(TokenStream& tokens);

ast::Iteration parseIteration(TokenStream& tokens);

ast::Type parseType(TokenStream& tokens);

}  // namespace kiln::frontend
