#pragma once

#include "tests/generator/writing/draft.h"

/// Statements with the shapes of real models, which chance would seldom write. Each takes a gradient that
/// needs a memory plan of its own kind.
namespace kiln::generator {

/// A value for each pair of points, which is reduced again.
void pairs(Draft& draft, Code& block);
/// Rows that are gathered, changed and scattered.
void messages(Draft& draft, Code& block);
/// Layers whose rows depend on one another.
void layers(Draft& draft, Code& block);
/// Recurrences with work on their sequences and on their rows.
void recurrences(Draft& draft, Code& block);
/// Tensors that a loop fills by index, and reads back.
void fillings(Draft& draft, Code& block);
/// A cost that holds the gradient of a loop.
void penalty(Draft& draft, Code& block);

}  // namespace kiln::generator
