#pragma once

#include <unordered_map>

#include "compiler/frontend/syntax/ast.h"
#include "compiler/frontend/syntax/token_stream.h"

namespace kiln::frontend {

class DistinctNames {
 public:
  /// Throws if the name has been added before.
  void add(const ast::Name& name);

 private:
  std::unordered_map<std::string, Span> spans_;
};

/// A function or an optimizer from its name on, with its `derivative` block.
ast::Declaration parseFunction(TokenStream& tokens, ast::Function::Kind kind);

/// Those of a function or a layer, with their parentheses.
std::vector<ast::Parameter> parseParameters(TokenStream& tokens, DistinctNames& names);

/// For the names that go into the C header. `role` is what this one is for: "a dim".
void requireAscii(const ast::Name& name, std::string_view role);

}  // namespace kiln::frontend
