#include "tests/generator/writing/loops.h"

#include "tests/generator/writing/request.h"
#include "tests/generator/writing/statements.h"

namespace kiln::generator {
namespace {

constexpr int64_t kUsualSteps = 100;
constexpr int64_t kLargeSteps = 1100;

/// Variables to carry that are cheap enough for so many steps. They often have one type, so that they mix.
std::vector<Variable> chooseCarries(Draft& draft, Code& block, int64_t steps) {
  std::vector<Variable> carries;
  for (int count = draft.among({1, 1, 1, 2, 2, 3}); count > 0; --count) {
    std::optional<Variable> carry;
    Type type;
    {
      const Scope scope(draft, steps);
      if (draft.percent(50))
        carry = draft.find([](const Variable& v) { return v.kind != Variable::Kind::Fixed; });
      type = !carries.empty() && draft.percent(60) ? carries.back().type : draft.anyType();
    }
    carries.push_back(carry ? *carry : defineAny(draft, block, type));
  }
  return carries;
}

const char* anyPin(Draft& draft) {
  return draft.percent(80) ? ""
                           : draft.among({" checkpoint(every=1)", " checkpoint(every=3)",
                                          " checkpoint(slots=1)", " checkpoint(slots=3)"});
}

/// `i, x in range(N), xs`. The variables are for the caller to bring into scope.
Code loopHeader(Draft& draft, const Size& steps, const Type& likelyRow, std::vector<Variable>& variables) {
  const std::string index = draft.newName("step");
  Code names = index;
  Code sequences = draft.percent(85) ? Code("range($)", {steps}) : Code("range($ - 1, -1, -1)", {steps});
  for (int count = draft.among({0, 1, 1, 2}); count > 0; --count) {
    const Type row = draft.percent(60) ? likelyRow : draft.anyType();
    const Type whole{row.dtype, withLeading(steps, row.shape)};
    if (!draft.fits(whole.shape)) continue;
    variables.push_back({draft.newName("e"), row, Variable::Kind::Fixed});
    names = Code("$, $", {names, variables.back().name});
    sequences = Code("$, $", {sequences, expression(draft, whole, draft.below(2))});
  }
  variables.push_back({"i64(" + index + ")", {DType::I64, {}}, Variable::Kind::Fixed});
  return {"$ in $$", {names, sequences, draft.most(steps) > kUsualSteps ? "" : anyPin(draft)}};
}

/// A `break` or a `continue`, by itself or at the end of a branch.
Code jump(Draft& draft, const std::vector<Variable>& carries) {
  const char* word = draft.percent(70) ? "break" : "continue";
  const Code when("$ & $", {condition(draft), condition(draft)});
  if (draft.percent(60)) return {"$ if $", {word, when}};
  const Scope scope(draft);
  return {"if $ {\n$\n$\n}", {when, blockAssigning(draft, {draft.among(carries)}), word}};
}

}  // namespace

void loop(Draft& draft, Code& block) {
  const Size steps = draft.sizeBeside({}, 0, (draft.isLarge ? kLargeSteps : kUsualSteps) / draft.repeats);
  const std::vector<Variable> carries = chooseCarries(draft, block, draft.most(steps));
  std::vector<Variable> variables, collected;
  const Code header = loopHeader(draft, steps, carries.front().type, variables);
  {
    const Scope scope(draft, draft.most(steps));
    draft.locals.insert(draft.locals.end(), variables.begin(), variables.end());
    Code body = Code::list("\n");
    const bool jumps = draft.percent(25);
    const auto collect = [&] {
      const Type row = draft.percent(70) ? draft.among(carries).type : draft.anyType();
      if (!draft.fits(withLeading(1, row.shape))) return;
      collected.push_back({draft.newName("v"), {row.dtype, withLeading(steps, row.shape)}});
      body.parts.push_back({"collect $ = $$",
                            {collected.back().name, expression(draft, row, draft.below(2)),
                             jumps ? Code(" else $(1)", {row.dtype}) : Code()}});
    };
    const auto interrupt = [&] {
      if (jumps) body.parts.push_back(jump(draft, carries));
      if (!jumps || draft.percent(40)) collect();
    };
    if (draft.percent(25)) interrupt();
    for (const Code& statement : blockAssigning(draft, carries).parts) body.parts.push_back(statement);
    if (draft.percent(jumps ? 90 : 45)) interrupt();
    block.parts.push_back({"for $ {\n$\n}", {header, body}});
  }
  for (const Variable& carry : carries) draft.setRead(carry.name, false);
  draft.locals.insert(draft.locals.end(), collected.begin(), collected.end());
}

void openLoop(Draft& draft, Code& block) {
  if (draft.repeats * kMostOpenSteps > 2 * kUsualSteps) return loop(draft, block);
  const std::vector<Variable> carries = chooseCarries(draft, block, kMostOpenSteps);
  const std::string index = draft.newName("step");
  // The count is part of the pattern, so that no shrinking can make the loop endless.
  const std::string most = std::to_string(kMostOpenSteps),
                    count = "($ + " + std::to_string(draft.below(9)) + ") % " + most;
  const Code limit = valueOf(draft, {DType::I64, {}});
  const Code header =
      draft.percent(50) ? Code("for " + index + " in range(" + count + ", -1, -1)$ {", {limit, anyPin(draft)})
                        : Code(index + " = 0\nwhile " + index + " < " + count + "$ {\n" + index + " += 1",
                               {limit, anyPin(draft)});
  {
    const Scope scope(draft, kMostOpenSteps);
    draft.locals.push_back({"i64(" + index + ")", {DType::I64, {}}, Variable::Kind::Fixed});
    Code body = Code::list("\n");
    if (draft.percent(20)) body.parts.push_back(jump(draft, carries));
    for (const Code& statement : blockAssigning(draft, carries).parts) body.parts.push_back(statement);
    block.parts.push_back({"$\n$\n}", {header, body}});
  }
  for (const Variable& carry : carries) draft.setRead(carry.name, false);
}

void mapOfRecurrences(Draft& draft, Code& block) {
  const Size steps = draft.sizeBeside({}, 0, 12 / draft.repeats);
  const Variable total = defineAny(draft, block, {draft.real, draft.anyType().shape});
  std::vector<Variable> variables, collected;
  const Code header = loopHeader(draft, steps, draft.anyType(), variables);
  const std::vector<Variable> outer = draft.locals;
  {
    draft.locals.pop_back();  // Nothing else reads the total.
    const Scope scope(draft, draft.most(steps));
    for (Variable& variable : draft.locals) variable.kind = Variable::Kind::Fixed;
    draft.locals.insert(draft.locals.end(), variables.begin(), variables.end());
    Code body = Code::list("\n");
    const auto increment = [&] { return Code("$ += $", {total.name, valueOf(draft, total.type)}); };
    draft.percent(80) ? loop(draft, body) : openLoop(draft, body);
    if (draft.percent(50)) addStatement(draft, body);
    body.parts.push_back(draft.percent(70) ? increment()
                                           : Code("if $ {\n$\n}", {condition(draft), increment()}));
    if (const Type row = draft.anyType(); draft.percent(40) && draft.fits(withLeading(1, row.shape))) {
      collected.push_back({draft.newName("v"), {row.dtype, withLeading(steps, row.shape)}});
      body.parts.push_back(
          {"collect $ = $", {collected.back().name, expression(draft, row, draft.below(2))}});
    }
    block.parts.push_back({"for $ {\n$\n}", {header, body}});
  }
  draft.locals = outer;
  draft.setRead(total.name, false);
  draft.locals.insert(draft.locals.end(), collected.begin(), collected.end());
}

}  // namespace kiln::generator
