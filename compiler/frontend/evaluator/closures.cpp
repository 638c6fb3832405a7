#include "compiler/frontend/evaluator/closures.h"

namespace kiln::frontend {

void run(Context& c, const ast::NestedFunction& function) {
  static const Declarations kNone;
  Namespace& home = *c.frame->home;
  Namespace& surroundings = c.instances.emplace_back(Namespace{.declarations = &kNone,
                                                               .outer = &home,
                                                               .closure = Closure{.dims = c.frame->dims},
                                                               .path = home.path,
                                                               .index = home.index,
                                                               .device = home.device});
  const ast::Name& name = function.declaration->name;
  c.frame->bind(name.text, {Callable{function.declaration.get(), &surroundings}, c.cite(name.span)});
  for (const Scope& scope : c.frame->scopes) {
    c.spendOnCopies(scope.size());
    for (const auto& [variable, binding] : scope)
      if (!isControlName(variable)) surroundings.closure->variables.insert_or_assign(variable, binding);
  }
}

void refuseAssigningCaptured(Context& c, const std::string& name) {
  if (!c.frame->outerReads.contains(name)) return;
  for (const Namespace* space = c.frame->home; space->closure; space = space->outer) {
    const auto found = space->closure->variables.find(name);
    if (found == space->closure->variables.end()) continue;
    throw c.b.error("`{}` belongs to the function around this one, and cannot be assigned here", name)
        .note(found->second.span, "it is assigned here")
        .note({}, "return the new value, or give it a name of its own");
  }
}

}  // namespace kiln::frontend
