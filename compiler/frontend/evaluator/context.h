#pragma once

#include <deque>
#include <functional>

#include "compiler/frontend/evaluator/environment.h"
#include "compiler/frontend/evaluator/stored_values.h"
#include "compiler/support/setting.h"

/// The evaluator walks the syntax tree once for each exported function. What is known while compiling is
/// computed, calls are expanded in place, and operations on tensors are appended to the IR.
namespace kiln::frontend {

struct LoopTrial;

inline bool isEmbedded(Span span) { return span.file && span.file->isEmbedded(); }

/// A pass through a loop that the user wrote.
struct Step {
  Array index;
  Span loop;
};

/// The derivative rules of one function. A rule may call its own function, so they are expanded only so deep,
/// and the function is evaluated again if a derivative needs more.
struct RuleExpansion {
  int limit = 1;
  int depth = 0;
  bool hasCutOff = false;  // Some call at the limit lacks its rule.
  ir::Values tangents;     // Those of the innermost `derivative` block.
};

/// What earlier evaluations of a function found out about its derivatives.
struct ProbeAnswers {
  bool isDifferentiated = false;
  bool isDifferentiatedOnce = false;
  bool isDifferentiatedTwice = false;

  bool operator==(const ProbeAnswers&) const = default;
};

/// The state of the evaluation of one function.
struct Context {
  Context(Program& program, ir::Function& function);
  Context(const Context&) = delete;

  Program& program;
  ir::Function& function;
  numpy::Builder b;
  StoredValues stored;

  Namespace prelude;
  std::deque<Namespace> modules;  // As in the program.
  Namespace& globals;
  std::deque<Namespace> instances;  // And closures.
  Frame* frame = nullptr;

  std::vector<std::string_view> dimsUsed;  // By the entry itself, in order of first use.
  LoopTrial* loop = nullptr;               // The innermost run-time loop.
  std::vector<Step> enclosingSteps;
  RuleExpansion rules;
  bool hasProbes = false;  // See `_is_differentiated`.
  ProbeAnswers answers;
  std::optional<Array> callKey;  // From which this call's random numbers derive.
  int64_t randomSites = 0;
  Span embeddedSpan;  // The last place reached in the prelude or the library.

  int depth = 0;
  int regionDepth = 0;
  int64_t steps = 0;

  /// Where errors and operations at `span` are said to be: those of Kiln's own files belong to the line that
  /// called them.
  Span cite(Span span) const { return isEmbedded(span) ? b.origin.span : span; }
  Setting<Span> at(Span span);

  /// Runs one step of evaluation at `span`, within the limits on depth and size.
  template <class Run>
  auto step(Span span, const Run& run) {
    const Setting<Span> here = at(span);
    const Setting<int> deeper(depth, depth + 1);
    spend(1);
    try {
      return run();
    } catch (const ir::SizeOverflow&) {
      throw b.error("a size here is too large: it overflows 64 bits");
    }
  }
  void spend(int64_t count);
  /// Copying a list's item costs far less than a step.
  void spendOnCopies(int64_t count) { spend(count / 32); }

  const ir::StoredTensor& storedTensor(int index) const { return program.module().stored[index]; }
};

/// What a branch or a step assigned.
struct Effects {
  Scope names;
  StoredValues::Updates stored;
};

/// Runs `body` with a scope of its own, and gives that.
Scope runInScope(Context& c, const std::function<void()>& body);
/// Runs `body` in a new region, and leaves what is outside it as it was.
Effects runInRegion(Context& c, ir::Region* region, const std::function<void()>& body);

/// A span's source, cut short if it is long.
std::string quote(Span span);

}  // namespace kiln::frontend
