#include "compiler/passes/matrix_exponential.h"

#include <cmath>
#include <numbers>

#include "compiler/ir/control_flow.h"
#include "compiler/ir/expr.h"

namespace kiln::passes {

using namespace ir;

namespace {

/// A matrix is halved until its 1-norm is at most this. The polynomial's first neglected term is then below a
/// rounding at degree 8 in f32, and at degree 16 in f64.
constexpr double kScaledNorm = 0.5;
/// The polynomial is a Horner scheme in this power, as in Paterson and Stockmeyer's method.
constexpr int kHornerPower = 4;
/// Norms are taken of a matrix that has been halved this often, and so cannot overflow.
constexpr int kNormHeadroom = 40;

/// A matrix with its mixed derivatives. Each bit of an index stands for a direction, and a missing part is
/// zero.
using Jet = std::vector<std::optional<Expr>>;

/// By Leibniz's rule.
Jet productOfJets(const Jet& x, const Jet& y) {
  Jet product(x.size());
  for (size_t left = 0; left < x.size(); ++left) {
    for (size_t right = 0; right < y.size(); ++right)
      if ((left & right) == 0 && x[left] && y[right])
        addTerm(product[left | right], matmul(*x[left], *y[right]));
  }
  return product;
}

/// exp(x) - I, to a degree that is a multiple of kHornerPower.
Jet taylorPolynomial(const Jet& x, int degree) {
  std::vector<Jet> powers = {x};
  while (std::ssize(powers) < kHornerPower) powers.push_back(productOfJets(powers.back(), x));
  std::vector<double> coefficients = {1};
  for (int term = 1; term <= degree; ++term) coefficients.push_back(coefficients.back() / term);

  Jet total(x.size());
  for (int term = degree; term > 0; --term) {
    if (term % kHornerPower == 0) total = productOfJets(total, powers.back());
    const Jet& power = powers[(term - 1) % kHornerPower];
    for (size_t part = 0; part < x.size(); ++part)
      if (power[part]) addTerm(total[part], coefficients[term] * *power[part]);
  }
  return total;
}

/// How often each matrix is halved, as an f64. One that is not finite is not halved at all.
Expr halvingsOf(const Expr& a) {
  const int rowAxis = a->rank() - 2;
  const Expr sums = sum(apply(Op::Abs, {a}) * std::ldexp(1, -kNormHeadroom), {rowAxis});
  const Expr norm = cast(reduce(sums, Combiner::Max, {rowAxis}), DType::F64);
  const Expr needed =
      apply(Op::Ceil, {apply(Op::Log, {norm / kScaledNorm}) * std::numbers::log2e + kNormHeadroom});
  const Expr isFinite = equal(needed - needed, 0);
  return where(isFinite & less(0, needed), needed, 0);
}

/// A power of the exponential, as `rest` plus a diagonal of ones and zeros. A diagonal element keeps its 1
/// apart until it has decayed, so that neither a small change to it nor its own small value is rounded away.
/// That is why a matrix loses nothing by being halved more often than some of its parts need.
struct SplitPower {
  Jet rest;
  Expr ones;

  SplitPower squared() const {
    const Expr& value = *rest.front();
    const Expr kept = where(less(diagonalOf(value), -0.5), 0, ones);
    Jet x = rest;
    x.front() = plusDiagonal(value, ones - kept);
    Jet square = productOfJets(x, x);
    const Expr byRow = perRow(kept, value);
    const Expr weights = byRow + perColumn(kept, value);
    for (size_t part = 0; part < x.size(); ++part) addTerm(square[part], weights * *x[part]);
    return {std::move(square), kept};
  }

  static Expr plusDiagonal(const Expr& x, const Expr& diagonal) {
    const Expr raised = x + perRow(diagonal, x);
    return where(onDiagonal(x), raised, x);
  }
};

/// Squares each matrix of a batch its own number of times.
SplitPower squareRepeatedly(const SplitPower& start, const Expr& times) {
  const Expr most = apply(Op::Maximum, {reduce(times, Combiner::Max, axisRange(0, times->rank())), 0});
  const int capacity = (isSingle(start.ones->dtype()) ? 128 : 1024) + 2 * kNormHeadroom;
  LoopBuilder loop(times.builder(), capacity, most.value());
  Builder& body = loop.body();
  SplitPower current = {{}, {body, loop.addCarry(start.ones.value())}};
  for (const auto& part : start.rest) current.rest.push_back(Expr(body, loop.addCarry(part->value())));

  const SplitPower next = current.squared();
  Values nextValues = {next.ones.value()};
  for (const auto& part : next.rest) nextValues.push_back(part->value());
  setNext(loop.loop().carries, nextValues);
  if (times->rank() > 0) {
    Value* goesOn = body.add(Op::Less, {body.broadcast(loop.loop().index, times->shape()), times.value()});
    for (Carry& carry : loop.loop().carries) carry.next = body.select(goesOn, carry.next, carry.current);
  }

  const Values finals = each(loop.finish().carries, &Carry::final);
  SplitPower result = {{}, times.with(finals.front())};
  for (size_t i = 1; i < finals.size(); ++i) result.rest.push_back(times.with(finals[i]));
  return result;
}

}  // namespace

Value* expandExponential(Builder& builder, const Node& node) {
  builder.origin.asWritten = false;
  const Expr a(builder, node.operand(0));
  const int order = node.operands.size() - 1;
  const Expr halvings = halvingsOf(a);
  // Zero, or NaN for a matrix that is not finite.
  const Expr poison = sum(a - a, matrixAxes(a));
  const Expr scale = perMatrix(cast(apply(Op::Pow, {2, -halvings}), a->dtype()) + poison, a);

  Jet scaled(size_t{1} << order);
  scaled.front() = a * scale;
  for (int i = 0; i < order; ++i) scaled[size_t{1} << i] = a.with(node.operand(i + 1)) * scale;
  // Each derivative lowers the polynomial's degree by one.
  const int degree = (isSingle(a->dtype()) ? 8 : 16) + (order + 2) / kHornerPower * kHornerPower;
  const Expr ones = a.with(builder.filled({a->dtype(), {a->shape().begin(), a->shape().end() - 1}}, 1));
  const SplitPower power =
      squareRepeatedly({taylorPolynomial(scaled, degree), ones}, cast(halvings, DType::I64));
  return (order > 0 ? *power.rest.back() : SplitPower::plusDiagonal(*power.rest.front(), power.ones)).value();
}

}  // namespace kiln::passes
