#include "compiler/schedule/cuda/host_calls.h"

#include <algorithm>
#include <utility>

#include "compiler/support/overloaded.h"

namespace kiln::schedule {
namespace {

const Apply* frameCallAmong(const Expr& expr) {
  const auto* apply = std::get_if<Apply>(&expr);
  if (!apply) return nullptr;
  for (const Expr& operand : apply->operands) {
    if (std::holds_alternative<Frame>(operand)) return apply;
    if (const Apply* inner = frameCallAmong(operand)) return inner;
  }
  return nullptr;
}

}  // namespace

const Grid* gridOf(const Statement& statement) {
  const auto* launch = std::get_if<Launch>(&statement);
  return launch ? std::get_if<Grid>(&launch->sharing) : nullptr;
}

const Apply* frameCallIn(const Statement& statement) {
  return std::visit(Overloaded{[](const If& branch) { return frameCallAmong(branch.condition); },
                               [](const auto& other) -> const Apply* {
                                 if constexpr (requires { other.value; }) return frameCallAmong(other.value);
                                 return nullptr;
                               }},
                    statement.alternatives());
}

Apply* frameCallIn(Statement& statement) { return const_cast<Apply*>(frameCallIn(std::as_const(statement))); }

bool calls(const Statement& statement, std::string_view function) {
  const Apply* found = frameCallIn(statement);
  return found && found->function == function;
}

int deviceOperand(const Apply& call, size_t operand) {
  return static_cast<int>(std::get<ir::Size>(call.operands[operand]).constantTerm());
}

bool containsStatement(const Statement& statement, const std::function<bool(const Statement&)>& test) {
  return test(statement) || std::ranges::any_of(blocksOf(statement), [&](const Block* block) {
           return std::ranges::any_of(*block,
                                      [&](const Statement& inner) { return containsStatement(inner, test); });
         });
}

bool mayBreakOut(const Statement& statement) {
  if (const auto* jump = std::get_if<Jump>(&statement)) return *jump == Jump::Break;
  const auto* branch = std::get_if<If>(&statement);
  return branch && (std::ranges::any_of(branch->then, mayBreakOut) ||
                    std::ranges::any_of(branch->otherwise, mayBreakOut));
}

Statement hostCall(const Statement& beside, std::string function, std::vector<Expr> operands) {
  operands.insert(operands.begin(), Frame{});
  Statement statement = Evaluate{call(std::move(function), std::move(operands))};
  statement.origin = beside.origin;
  return statement;
}

}  // namespace kiln::schedule
