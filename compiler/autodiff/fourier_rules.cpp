#include <algorithm>

#include "compiler/autodiff/rules.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

/// Applies a transform to the derivatives of `parts`.
Derivatives transformDerivatives(Builder& builder, Op op, const Transform& form, const Values& parts,
                                 const Derivatives& derivatives) {
  Values operands;
  for (size_t i = 0; i < parts.size(); ++i)
    operands.push_back(valueOrZeros(builder, derivatives[i], parts[i]->type));
  // No path reaches the imaginary part of a real spectrum's first bin.
  const bool masked = op == Op::Rfft || std::ranges::any_of(derivatives, &Derivative::masked);
  Derivatives results;
  for (Value* result : builder.addNode(op, std::move(operands), form)->results)
    results.push_back({result, masked});
  return results;
}

Derivatives pushTransform(Builder& builder, const Node& node, const Derivatives& tangents) {
  return transformDerivatives(builder, node.op, node.get<Transform>(), node.operands, tangents);
}

/// The two real transforms are each other's transposes. That of `Fft` is itself with the parts swapped.
std::vector<Contribution> pullTransform(Builder& builder, const Node& node, const Derivatives& cotangents,
                                        const std::vector<bool>& wanted) {
  const auto& form = node.get<Transform>();
  Derivatives pulled;
  if (node.op == Op::Fft) {
    pulled = transformDerivatives(builder, Op::Fft, form, node.results, {cotangents[1], cotangents[0]});
    std::swap(pulled[0], pulled[1]);
  } else {
    pulled = transformDerivatives(builder, node.op == Op::Rfft ? Op::RfftAdjoint : Op::Rfft, form,
                                  node.results, cotangents);
  }
  std::vector<Contribution> contributions(wanted.size());
  for (size_t i = 0; i < wanted.size(); ++i)
    if (wanted[i]) contributions[i] = {pulled[i]};
  return contributions;
}

}  // namespace

const Rule kFourierRule = {pushTransform, pullTransform};

}  // namespace kiln::autodiff
