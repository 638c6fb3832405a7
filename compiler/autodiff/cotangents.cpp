#include "compiler/autodiff/cotangents.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

Value* addInPlace(Builder builder, Value* target, const Contribution& part) {
  if (const auto* window = std::get_if<Window>(&part.place)) {
    return builder.add(Op::Update, {target, part.derivative.value}, WindowWrite{*window, Write::Add});
  }
  Values operands = std::get<Values>(part.place);
  operands.insert(operands.begin(), {target, part.derivative.value});
  return builder.add(Op::Scatter, std::move(operands), Write::Add);
}

}  // namespace

void Cotangents::resume(const Value* primal, Derivative running) { sums_[primal] = {running}; }

void Cotangents::add(Builder& builder, const Value* primal, Contribution contribution) {
  Sum& sum = sums_[primal];
  contribution.derivative = widened(builder, contribution.derivative);
  if (std::holds_alternative<std::monostate>(contribution.place)) {
    sum.dense = autodiff::add(builder, sum.dense, contribution.derivative);
  } else {
    sum.parts.emplace_back(std::move(contribution), builder.origin);
  }
}

Derivative Cotangents::total(Builder& builder, const Value* primal) {
  const auto found = sums_.find(primal);
  if (found == sums_.end()) return {};
  Sum& sum = found->second;
  Derivative result = autodiff::add(builder, sum.running, sum.dense);
  for (const auto& [part, origin] : sum.parts) {
    Value* target = valueOrZeros(builder, result, primal->type);
    result.value = addInPlace({builder.graph(), builder.region(), origin}, target, part);
  }
  if (result) namedAfter(primal, result.value);
  sum = {result};
  return result;
}

}  // namespace kiln::autodiff
