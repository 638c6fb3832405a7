#include "compiler/frontend/evaluator/environment.h"

#include <ranges>

namespace kiln::frontend {

Binding* Frame::find(std::string_view name) {
  for (Scope& scope : std::views::reverse(scopes))
    if (const auto found = scope.find(name); found != scope.end()) return &found->second;
  return nullptr;
}

}  // namespace kiln::frontend
