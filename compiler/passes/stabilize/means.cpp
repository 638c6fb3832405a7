#include "compiler/passes/stabilize/means.h"

#include <limits>

#include "compiler/passes/rules.h"
#include "compiler/passes/stabilize/formula.h"

namespace kiln::passes {

using namespace ir;

namespace {

bool holds(const Formula& x, const Size& size) {
  if (x.number()) return size.isConstant() && *x.number() == static_cast<double>(size.constantTerm());
  if (x.is(Op::Cast)) return holds(x.operand(0), size);
  return x.is(Op::SizeValue) && x.node()->get<Size>() == size;
}

/// The reduction that a quotient divides, with or without `keepdims`.
const Node* sumIn(const Node& quotient) {
  const Node* reshape = quotient.operand(0)->producerIf(Op::Reshape);
  return (reshape ? reshape->operand(0) : quotient.operand(0))->producerIf(Op::Reduce);
}

Size lengthOf(const Node& sum) {
  return elementCount(sizesAt(sum.operand(0)->shape(), sum.get<Reduction>().axes));
}

bool isMean(const Formula& mean) {
  const Node* sum = mean.is(Op::Div) ? sumIn(*mean.node()) : nullptr;
  const auto terms = sum ? mean.operand(0).reducedBy(Combiner::Sum) : std::nullopt;
  return terms && holds(mean.operand(1), lengthOf(*sum));
}

/// Whether it is a number or a statistic, such as another term of a loss, rather than data to be centred.
bool isSummary(const Formula& x, int depth = 3) {
  if (x.number() || x.is(Op::Reduce) || x.is(Op::Norm) || x.is(Op::LogSumExp)) return true;
  if (!x.node() || kindOf(x.node()->op) != OpKind::Elementwise || depth == 0) return false;
  for (size_t i = 0; i < x.node()->operands.size(); ++i)
    if (!x.operand(i).number() && isSummary(x.operand(i), depth - 1)) return true;
  return false;
}

Value* refined(Builder& builder, const Node& quotient) {
  const Node& total = *sumIn(quotient);
  const Axes& axes = total.get<Reduction>().axes;
  const Expr x(builder, total.operand(0)), mean(builder, rebuild(builder, quotient, quotient.operands));
  const Expr centre =
      spread(mean.with(builder.reshape(mean.value(), total.result()->shape())), x->shape(), axes);
  const Expr excess = mean.with(builder.reshape(sum(x - centre, axes).value(), mean->shape()));
  const Expr error = excess / mean.with(quotient.operand(1));
  const Expr isFinite = less(apply(Op::Abs, {error}), std::numeric_limits<double>::infinity());
  // But for rounding, the error and its derivatives are 0.
  return (mean + apply(Op::StopGradient, {where(isFinite, error, 0)})).value();
}

}  // namespace

void refineMeans(Graph& graph, Region& body, const ValueSet& barriers) {
  NodeSet centres;
  forEachNode(body, [&](const Node& node) {
    if (node.op != Op::Add && node.op != Op::Sub) return;
    const Parts terms = termsOf({node.result(), barriers}, 2);
    if (terms.size() != 2 || terms[0].isInverse == terms[1].isInverse) return;
    for (const int i : {0, 1}) {
      const Formula& mean = terms[i].formula;
      if (isMean(mean) && (mean.repeats() || !isSummary(terms[1 - i].formula))) centres.insert(mean.node());
    }
  });
  applyRule(graph, body, [&](Builder& builder, const Node& node) {
    return centres.contains(&node) ? refined(builder, node) : nullptr;
  });
}

}  // namespace kiln::passes
