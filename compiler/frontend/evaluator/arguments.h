#pragma once

#include "compiler/frontend/evaluator/context.h"

namespace kiln::frontend {

struct ParameterForm {
  std::string_view name;
  bool isOptional = false;
};

/// For each parameter, its argument or null. `declaredAt` may be empty.
std::vector<const Argument*> matchArguments(Context& c, std::string_view callee, Span declaredAt,
                                            const std::vector<ParameterForm>& parameters,
                                            const Arguments& arguments);

/// For a function or a layer. A `dim` argument may be left out, since another argument may bind it.
std::vector<const Argument*> matchArguments(Context& c, const ast::Declaration& callee,
                                            const std::vector<ast::Parameter>& parameters,
                                            const Arguments& arguments);

}  // namespace kiln::frontend
