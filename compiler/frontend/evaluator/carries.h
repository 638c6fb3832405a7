#pragma once

#include "compiler/frontend/evaluator/context.h"

/// The rules for the names that a loop carries from step to step.
namespace kiln::frontend {

/// The names that a loop's body may assign, other than its own variables.
std::set<std::string> assignedNames(const ast::Loop& loop);

/// The kind in which a tensor enters a loop, given the one that the body is thought to give it.
numpy::Kind carriedKind(const Array& start, std::optional<numpy::Kind> guess);

/// A better guess for a weak start, if the body gave `next` under the current one. Guesses never repeat.
std::optional<numpy::Kind> reviseGuess(const Array& start, std::optional<numpy::Kind> guess,
                                       const Array& next);

/// `next` as the value for the following step, if it has or can take the type of `current`.
std::optional<Array> asNextCarry(numpy::Builder& b, const Array& current, const Array& next);

}  // namespace kiln::frontend
