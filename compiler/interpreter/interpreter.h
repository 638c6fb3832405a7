#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compiler/interpreter/evaluate.h"
#include "compiler/ir/module.h"

/// The reference for what the IR means. It is plain and slow: tests compare every pass and back end with it.
namespace kiln::interpreter {

/// A `Check` or `Require` that did not hold.
struct Failure {
  std::string message;
  Span span;
};

struct Outcome {
  Literals results;
  Literals updates;                 // The new values of the stored tensors in `Function::writes`.
  std::optional<Failure> failure;   // The first one; then there are no results or updates.
  std::vector<int64_t> stepCounts;  // The forward steps counted for each of `Function::tapes`.
};

/// Sees the first result of each operation without regions, and may change its elements.
using Observer = std::function<void(const ir::Node&, ir::Literal& result)>;

/// Calls a function. `stored` is indexed like `Module::stored`. Symbols that are not given have defaults: a
/// dim is read from the arguments' shapes, and there is one worker, a large quota, and for each tape the
/// schedule that it pins or else a single segment.
Outcome run(const ir::Function& function, const Literals& arguments, Symbols symbols = {},
            const Literals& stored = {}, const Observer& observer = {});

}  // namespace kiln::interpreter
