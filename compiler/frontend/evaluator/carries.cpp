#include "compiler/frontend/evaluator/carries.h"

#include "compiler/frontend/evaluator/assignments.h"
#include "compiler/frontend/evaluator/collecting.h"
#include "compiler/numpy/promotion.h"

namespace kiln::frontend {

std::set<std::string> assignedNames(const ast::Loop& loop) {
  std::set<std::string> names;
  for (const ast::Statement* statement : ast::statementsOfStep(loop.body)) {
    if (const auto* assignment = statement->as<ast::Assignment>(); assignment && !assignment->isUpdate) {
      for (const ast::ExpressionPtr& target : assignment->targets) names.insert(rootOf(*target).text);
    } else if (const auto* inner = statement->as<ast::Loop>()) {
      names.merge(assignedNames(*inner));
      for (const ast::Collect* collect : collectsOf(*inner)) names.insert(collect->name.text);
    }
  }
  for (const ast::Name& variable : loop.iteration.names) names.erase(variable.text);
  return names;
}

numpy::Kind carriedKind(const Array& start, std::optional<numpy::Kind> guess) {
  return guess && canTake(start, guess->dtype) ? *guess : start.kind();
}

std::optional<numpy::Kind> reviseGuess(const Array& start, std::optional<numpy::Kind> guess,
                                       const Array& next) {
  const numpy::Kind current = carriedKind(start, guess);
  if (!start.weak() || next.kind() == current) return std::nullopt;
  // The first guess may be any dtype that the start can take. Later ones only rise, as other carries do.
  if (!guess && !next.weak() && canTake(start, next.dtype())) return next.kind();
  if (!current.weak && canTake(next, current.dtype)) return std::nullopt;
  const bool rises = isFloat(current.dtype)
                         ? (current.weak && isFloat(next.dtype())) || next.kind() == workingKind(current)
                         : isWider(next.dtype(), current.dtype);
  return rises ? std::optional(next.kind()) : std::nullopt;
}

std::optional<Array> asNextCarry(numpy::Builder& b, const Array& current, const Array& next) {
  if (!(current.weak() || suits(next, current.dtype())) || !commonShape(b, current.shape(), next.shape()))
    return std::nullopt;
  return fit(b, convert(b, next, current.kind()), current.shape());
}

}  // namespace kiln::frontend
