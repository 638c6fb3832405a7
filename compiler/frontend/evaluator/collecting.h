#pragma once

#include "compiler/frontend/evaluator/context.h"

/// The statement `collect`, in loops of every kind.
namespace kiln::frontend {

std::vector<const ast::Collect*> collectsOf(const ast::Loop& loop);

/// Binds what a step starts with: it has not jumped, and has collected nothing.
void beginStep(Context& c, const ast::Loop& loop);

/// Binds `collectedAs(name)` to a list: the row, and if there is a fill, a bool that is false on the paths
/// that do not come by here.
void run(Context& c, const ast::Collect& collect);

/// Binds the name after its loop, given the steps' stack of each item of that list. `carried` has the names
/// that the loop assigned, with their values from before it.
void bindCollected(Context& c, const ast::Collect& collect, const Arrays& stacks,
                   const std::map<std::string, Value>& carried);

}  // namespace kiln::frontend
