#include "tests/generator/writing/generate.h"

#include "tests/generator/writing/request.h"
#include "tests/generator/writing/statements.h"

namespace kiln::generator {
namespace {

constexpr size_t kMostVariablesOfCost = 3;

void addResult(Draft& draft, const std::string& name, const Code& value) {
  draft.program.results.push_back(name);
  draft.program.body.parts.push_back({"$ = $", {name, value}});
}

/// Returns what would otherwise be dead, and now and then a value that also lies somewhere else.
void returnValues(Draft& draft) {
  for (const Variable& variable : std::vector(draft.locals)) {
    if (variable.isRead && draft.percent(85)) continue;
    Code value = variable.name;
    value.type = variable.type;
    addResult(draft, draft.newName("r"), value);
  }
  if (draft.percent(75)) return;
  const Type type = draft.anyType();
  const Code value = expression(draft, type, draft.below(2));
  addResult(draft, draft.newName("r"), value);
}

void returnDerivatives(Draft& draft) {
  const Code cost = costOf(draft, 0);
  std::vector<Program::Argument> variables;
  for (const int place : draft.permutation(draft.program.arguments.size())) {
    const Program::Argument& argument = draft.program.arguments[place];
    if (argument.type.dtype == draft.real && variables.size() < kMostVariablesOfCost)
      variables.push_back(argument);
  }
  // By any other name, results are not compared with finite differences.
  const std::string costName(draft.isSmooth ? kCost : "loss");
  addResult(draft, costName, cost);
  if (variables.empty()) return;

  if (draft.percent(20)) {
    const auto& [name, type] = variables.front();
    const std::string tangent = std::string(kTangentPrefix) + name;
    draft.program.arguments.push_back({tangent, type});
    return addResult(draft, std::string(kSlopePrefix) + name,
                     {"jvp($, $, $, disconnected=\"zero\")", {costName, name, tangent}});
  }
  std::string names;
  for (const auto& variable : variables) names += (names.empty() ? "" : ", ") + variable.name;
  draft.program.body.parts.push_back({"gradients = grad($, [$], disconnected=\"zero\")", {costName, names}});
  for (int i = 0; i < variables.size(); ++i)
    addResult(draft, std::string(kGradientPrefix) + variables[i].name, {"gradients[$]", {i}});
}

}  // namespace

Program generate(uint64_t seed) {
  Draft draft(seed);
  const bool isDifferentiated = draft.percent(draft.isSmooth ? 65 : 30);
  for (int count = draft.between(1, isDifferentiated ? 2 : 3); count > 0; --count)
    addStatement(draft, draft.program.body);
  if (isDifferentiated) returnDerivatives(draft);
  returnValues(draft);
  return std::move(draft.program);
}

}  // namespace kiln::generator
