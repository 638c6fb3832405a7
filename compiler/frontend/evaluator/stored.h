#pragma once

#include "compiler/frontend/evaluator/context.h"

/// Params and states: declaring and updating them.
namespace kiln::frontend {

struct StoredAddress {
  std::string name;  // Dotted.
  Position position;
  int layer;
  int device;  // Unless the declaration names one. Negative for none.
};

/// Gives the tensor's place in `ir::Module::stored`.
int declareStored(Context& c, const ast::Stored& declaration, const StoredAddress& address);

void updateStored(Context& c, int index, const Value& value);

}  // namespace kiln::frontend
