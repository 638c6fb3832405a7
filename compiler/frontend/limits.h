#pragma once

#include <cstdint>

#include "compiler/numpy/limits.h"

// These turn a program that would exhaust the stack, memory or patience into a located error.
// docs/language.md lists them.
namespace kiln::frontend {

constexpr int64_t kMaxSourceBytes = int64_t{64} << 20;

/// Brackets, blocks and prefix or postfix operators inside one another, in the text.
constexpr int kMaxSyntaxDepth = 256;

/// The same once calls and consts are expanded, with one more level for each of those.
constexpr int kMaxExpansionDepth = 1024;

/// The items of a list, with those of the lists inside it.
constexpr int64_t kMaxListLength = 1'000'000;

/// Derivative rules that are expanded inside one another, as each order of a rule that calls itself needs.
inline constexpr int kMaxRuleDepth = 6;

}  // namespace kiln::frontend
