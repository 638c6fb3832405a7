#include "compiler/frontend/evaluator/environment.h"

namespace kiln::frontend {

Binding* Frame::find(std::string_view name) {
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope)
    if (const auto found = scope->find(name); found != scope->end()) return &found->second;
  return nullptr;
}

}  // namespace kiln::frontend
