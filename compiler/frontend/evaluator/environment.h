#pragma once

#include <map>
#include <set>

#include "compiler/frontend/evaluator/program.h"

namespace kiln::frontend {

/// Why a name that was assigned has no value here. That is an error only if the name is used.
struct Unusable {
  std::string reason;
  std::vector<std::pair<Span, std::string>> notes;
};

struct Binding {
  Value value;
  Span span;
  std::shared_ptr<const Unusable> unusable;
};

/// The names that one branch, step or function body assigns.
using Scope = std::map<std::string, Binding, std::less<>>;

/// What a nested function reads from around it.
struct Closure {
  Scope variables;
  std::map<std::string_view, ir::Size> dims;
};

/// A module, the prelude, an instance of a layer, or the surroundings of a nested function. Members are
/// evaluated when first needed.
struct Namespace {
  const Declarations* declarations = nullptr;
  Namespace* outer = nullptr;
  /// An empty value is being evaluated. An instance's arguments are here from the start.
  std::map<std::string, std::optional<Value>, std::less<>> values;
  std::vector<Namespace*> opened;  // As in `Module`.
  std::optional<Closure> closure;

  // An instance is made by a call, and gets its name from the declaration that it ends up in.
  Callable layer{};
  Arguments arguments;
  bool isNamed = true;
  std::string path;  // Dotted; empty at the top level.
  Position position;
  int index = -1;   // In `ir::Module::layers`.
  int device = -1;  // Where it is placed, if anywhere.

  bool isInstance() const { return layer.declaration; }
};

/// Control flow lives in scopes too, under names that no program can use, so branches merge it like any
/// value.
inline constexpr std::string_view kReturned = "return";
inline constexpr std::string_view kBroken = "break";     // Whether this step is the loop's last.
inline constexpr std::string_view kJumped = "continue";  // Whether the rest of this step is skipped.
inline constexpr std::string_view kCollected = "collect ";
inline std::string collectedAs(const std::string& name) { return std::string(kCollected) + name; }
inline bool isControlName(std::string_view name) {
  return name == kReturned || name == kBroken || name == kJumped || name.starts_with(kCollected);
}

/// One expansion of a function, or the evaluation of one declaration.
struct Frame {
  Namespace* home = nullptr;
  const Frame* caller = nullptr;
  Callable callee{};
  const Arguments* arguments = nullptr;
  int callDepth = 0;
  bool inDerivative = false;  // Its `derivative` block is running.

  bool isConstant = false;      // Only what is known while compiling may be used.
  std::string optimizerPrefix;  // In an optimizer: `fc.W.adam`, below which its state is stored.
  int optimizedParam = -1;      // In an optimizer, and the functions that it calls.
  std::map<std::string_view, ir::Size> dims;

  std::vector<Scope> scopes{1};
  /// The tensors and lists that were read from outside the function. Assigning to one in a loop carries it.
  std::set<std::string, std::less<>> outerReads;
  /// Names that ended with a step, and their loops.
  std::map<std::string, Span> endedNames;

  /// The innermost binding, or null.
  Binding* find(std::string_view name);
  void bind(std::string_view name, Binding binding) {
    scopes.back().insert_or_assign(std::string(name), std::move(binding));
  }
};

}  // namespace kiln::frontend
