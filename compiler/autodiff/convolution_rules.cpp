#include <algorithm>

#include "compiler/autodiff/rules.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

/// A convolution and its two gradients are the three faces of one form that is linear in the input, the
/// filter and the output. Each computes one of them from the other two.
struct ConvolutionFace {
  enum Role { kInput, kFilter, kOutput };
  Op op;
  Role operands[2];
};
constexpr ConvolutionFace kFaces[] = {
    {Op::ConvInputGradient, {ConvolutionFace::kOutput, ConvolutionFace::kFilter}},
    {Op::ConvFilterGradient, {ConvolutionFace::kInput, ConvolutionFace::kOutput}},
    {Op::Conv, {ConvolutionFace::kInput, ConvolutionFace::kFilter}},
};

/// Windows that skip elements leave them out of the input's gradient.
bool maySkip(const Convolution& form) {
  const auto exceedsOne = [](int64_t step) { return step > 1; };
  return std::ranges::any_of(form.strides, exceedsOne) || std::ranges::any_of(form.dilation, exceedsOne);
}

Linear pullConvolution(const Node& node, int operand, const Linear& cotangent) {
  const ConvolutionFace* face = kFaces;
  while (face->op != node.op) ++face;
  const Expr& d = cotangent.expr();
  Value* byRole[] = {d.value(), d.value(), d.value()};
  for (const int i : {0, 1}) byRole[face->operands[i]] = node.operand(i);
  const auto& [op, roles] = kFaces[face->operands[operand]];
  Convolution form = node.get<Convolution>();
  const bool masked = cotangent.isMasked() || form.isGuarded || maySkip(form);
  form.isGuarded = op == Op::ConvFilterGradient && (node.op != Op::Conv || cotangent.isMasked());
  return {d.with(d.builder().add(op, {byRole[roles[0]], byRole[roles[1]]}, form)), masked};
}

/// A convolution is linear in each operand.
Linear pushConvolution(const Node& node, int operand, const Linear& tangent) {
  const Expr& d = tangent.expr();
  Values operands = node.operands;
  operands[operand] = d.value();
  return {d.with(d.builder().add(node.op, std::move(operands), node.attribute)), true};
}

}  // namespace

const Rule kConvolutionRule = ruleFromPartials<pushConvolution, pullConvolution>();

}  // namespace kiln::autodiff
