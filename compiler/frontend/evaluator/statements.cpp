#include "compiler/frontend/evaluator/statements.h"

#include <ranges>

#include "compiler/frontend/evaluator/assignments.h"
#include "compiler/frontend/evaluator/branches.h"
#include "compiler/frontend/evaluator/closures.h"
#include "compiler/frontend/evaluator/collecting.h"
#include "compiler/frontend/evaluator/expressions.h"
#include "compiler/frontend/evaluator/loops.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/frontend/evaluator/optimizers.h"
#include "compiler/numpy/reductions.h"

namespace kiln::frontend {
namespace {

void run(Context& c, const ast::CallStatement& statement) {
  const Value result = evaluateCall(c, *statement.call);
  if (result.as<Nothing>()) return;
  throw c.b.error("this call's result, {}, is not used", describe(result))
      .note({}, "{}",
            result.as<Optimizer>() ? "an optimizer is applied by `minimize loss with …`"
                                   : "a call never changes its arguments: assign its result to a name");
}

void run(Context& c, const ast::Return& statement) {
  const Value value = statement.value ? evaluateCall(c, *statement.value) : Value();
  if (!value.as<Nothing>()) c.frame->bind(kReturned, {value, c.b.origin.span});
}

void runBranches(Context& c, const ast::If& choice, size_t first) {
  for (size_t i = first; i < choice.branches.size(); ++i) {
    const ast::If::Branch& next = choice.branches[i];
    const Array condition = evaluateCondition(c, *next.condition);
    const std::optional<ir::Literal> truth = c.b.constantOf(condition);
    if (truth && truth->integerAt(0) == 0) continue;
    return branch(c, condition, [&] { execute(c, next.body); }, [&] { runBranches(c, choice, i + 1); });
  }
  execute(c, choice.otherwise);
}

void run(Context& c, const ast::If& choice) { runBranches(c, choice, 0); }

void run(Context& c, const ast::Jump& jump) {
  const Binding taken{jump.condition ? evaluateCondition(c, *jump.condition) : Array::ofBool(true),
                      c.b.origin.span};
  c.frame->bind(kJumped, taken);
  if (jump.endsLoop) c.frame->bind(kBroken, taken);
}

/// The steps of the innermost loops: a text with a `{}` for each, and their indices.
std::pair<std::string, Arrays> describeSteps(const Context& c) {
  constexpr size_t kMostDetails = 3;
  std::string text;
  Arrays indices;
  for (const Step& step : std::views::reverse(c.enclosingSteps) | std::views::take(kMostDetails)) {
    text +=
        fmt::format("{} step {{}} of the loop on line {}", text.empty() ? " (at" : ", in", step.loop.line());
    indices.push_back(step.index);
  }
  return {text.empty() ? text : text + ")", indices};
}

void run(Context& c, const ast::Assert& assertion) {
  const Value value = evaluate(c, *assertion.condition);
  const Array* condition = value.array();
  if (!condition || condition->dtype() != ir::DType::Bool)
    throw mustBe(c.b, "what is asserted", "bool", value);
  const std::string message = assertion.message
                                  ? toText(c.b, evaluate(c, *assertion.message), "an assertion's message")
                                  : "the assertion " + quote(assertion.condition->span) + " does not hold";
  const auto [steps, indices] = describeSteps(c);
  assertAll(c.b, *condition, message, steps, indices);
}

}  // namespace

void execute(Context& c, std::span<const ast::Statement> statements) {
  for (size_t i = 0; i < statements.size(); ++i) {
    const ast::Statement& statement = statements[i];
    c.step(statement.span, [&] { std::visit([&](const auto& node) { run(c, node); }, statement.node); });
    if (i + 1 < statements.size() && mayHaveJumped(c))
      return c.step(statement.span, [&] { unlessJumped(c, [&] { execute(c, statements.subspan(i + 1)); }); });
  }
}

}  // namespace kiln::frontend
