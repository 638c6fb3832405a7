#pragma once

#include "tests/generator/writing/draft.h"

namespace kiln::generator {

/// The locals that are made while it lives end with it.
class Scope {
 public:
  explicit Scope(Draft& draft, int64_t steps = 1)
      : draft_(draft), locals_(draft.locals.size()), repeats_(draft.repeats) {
    draft.repeats *= std::max<int64_t>(steps, 1);
    ++draft.nesting;
  }
  Scope(const Scope&) = delete;
  ~Scope() {
    draft_.locals.resize(locals_);
    draft_.repeats = repeats_;
    --draft_.nesting;
  }

 private:
  Draft& draft_;
  size_t locals_;
  int64_t repeats_;
};

Code valueOf(Draft& draft, const Type& type);
Code condition(Draft& draft);
/// These append an assignment to a new local.
Variable define(Draft& draft, Code& block, const Type& type, const Code& value,
                Variable::Kind kind = Variable::Kind::Local);
Variable defineAny(Draft& draft, Code& block, const Type& type);
/// Statements that assign to the given variables, among others.
Code blockAssigning(Draft& draft, const std::vector<Variable>& targets);

/// Appends a random statement to a block, after any that it needs.
void addStatement(Draft& draft, Code& block);

/// A scalar that depends on the float locals from `first` on that nothing has read.
Code costOf(Draft& draft, size_t first);

}  // namespace kiln::generator
