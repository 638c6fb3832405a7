#include "compiler/checks/gradient_probe.h"

#include <algorithm>
#include <limits>

#include "compiler/autodiff/recompute.h"
#include "compiler/checks/gradient_table.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"

namespace kiln::checks {

using namespace ir;

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A variable of no more elements is moved along each. A larger one has its elements dealt out to a few
/// random directions, so that the work does not grow with its size.
constexpr int64_t kMostUnitProbes = 16;
constexpr int64_t kRandomProbes = 2;

/// Tried until one agrees: a shorter step escapes curvature and kinks, and a longer one rounding.
constexpr double kSteps[] = {1e-6, 1e-8, 1e-4};

/// Errors are relative to at least these, since a smaller slope drowns in the rounding of y.
constexpr double kLeastSlope = 1e-6;
constexpr double kLeastSlopePerY = 1e-5;

Expr magnitude(const Expr& x) { return apply(Op::Abs, {x}); }
Expr larger(Term a, Term b) { return apply(Op::Maximum, {a, b}); }
Expr repeated(const Expr& scalar, const Shape& shape) {
  return scalar.with(scalar.builder().broadcast(scalar.value(), shape));
}
Expr toFloat(const Expr& x) { return x.with(x.builder().cast(x.value(), DType::F64)); }

Expr whole(Combiner combiner, const Expr& x) {
  return x.with(x.builder().reduce(x.value(), combiner, axisRange(0, x->rank())));
}

/// What `weights` leaves out may be anything.
Expr weightedSum(const Expr& weights, const Expr& x) {
  return whole(Combiner::Sum, apply(Op::GuardedMul, {weights, x}));
}

Expr flatIndices(Builder& builder, const Shape& shape) {
  return {builder, builder.reshape(builder.iota({elementCount(shape)}, 0), shape)};
}

/// From 0.5 to 1.5 in size and of either sign, so that errors in different elements do not cancel.
Expr scatteredNumbers(const Expr& indices) {
  const Expr bits = apply(Op::Hash, {1, indices});
  const Expr size = 0.5 + toFloat(bits & 0xFFFF) / 0x10000;
  return where(equal(bits & 0x10000, 0), size, -size);
}

}  // namespace

GradientProbe::GradientProbe(const Node& request, const autodiff::ProgramOrder& order, int firstRow)
    : request_(request),
      variables_(variablesOf(request)),
      path_(autodiff::Activity(variables_, {request.operand(0)}, order).nodes()),
      firstRow_(firstRow) {}

/// One loop over the variables and one over the probes of each, so that the path is copied only once.
Value* GradientProbe::emit(Builder& builder, Value* table) const {
  Value* weights = request_.op == Op::Vjp
                       ? request_.operand(1)
                       : scatteredNumbers(flatIndices(builder, request_.operand(0)->shape())).value();
  Values sizes;
  for (const Value* x : variables_)
    sizes.push_back(builder.reshape(builder.sizeValue(elementCount(x->shape())), {1}));

  LoopBuilder overVariables(builder, std::ssize(variables_));
  const Expr variable(overVariables.body(), overVariables.loop().index);
  const Expr size = variable.with(overVariables.addSequence(builder.add(Op::Concat, sizes, Along{0})));
  const Expr isSmall = lessEqual(size, kMostUnitProbes);
  const Expr probes = where(isSmall, size, kRandomProbes);

  LoopBuilder overProbes(overVariables.body(), kMostUnitProbes, probes.value());
  Builder& body = overProbes.body();
  const Expr probe(body, overProbes.loop().index);
  const Expr worst =
      probe.with(overProbes.addCarry(overVariables.body().zeros({DType::F64, {int64_t{Column::Count}}})));
  Line line{{}, weights};
  for (size_t i = 0; i < variables_.size(); ++i) {
    const Shape& shape = variables_[i]->shape();
    const Expr indices = flatIndices(body, shape);
    const Expr moved = where(equal(probe.with(variable.value()), static_cast<double>(i)), probe, -1);
    const Expr turns = apply(Op::Mod, {indices, repeated(probe.with(probes.value()), shape)});
    const Expr amounts = where(repeated(probe.with(isSmall.value()), shape), 1, scatteredNumbers(indices));
    line.directions.push_back(where(equal(turns, repeated(moved, shape)), amounts, 0).value());
  }
  const auto keepWorse = [](const Expr& old, const Expr& row) {
    const auto errorOf = [](const Expr& it) {
      return it.with(it.builder().reshape(it.builder().slice(it.value(), 0, int64_t{Column::Error}, 1), {}));
    };
    return where(repeated(less(errorOf(row), errorOf(old)), row->shape()), old, row).value();
  };
  Value* element = toFloat(where(probe.with(isSmall.value()), probe, -1)).value();
  overProbes.loop().carries[0].next = keepWorse(worst, probe.with(compareAlong(body, line, element)));
  const Expr row = variable.with(overProbes.finish().carries[0].final);

  Value* current = overVariables.addCarry(table);
  Value* place = (variable + firstRow_).value();
  Value* kept = keepWorse(row.with(overVariables.body().add(Op::Gather, {current, place})), row);
  overVariables.loop().carries[0].next =
      overVariables.body().add(Op::Scatter, {current, kept, place}, Write::Set);
  return overVariables.finish().carries[0].final;
}

/// Gives a row of the table, for the step that agrees best.
Value* GradientProbe::compareAlong(Builder& builder, const Line& line, Value* element) const {
  const Expr derivative = derivativeAlong(builder, line);
  Expr scale = derivative.filled(1);
  for (size_t i = 0; i < variables_.size(); ++i) {
    const Expr size = magnitude(scale.with(variables_[i]));
    const Expr counts = notEqual(scale.with(line.directions[i]), 0) & less(size, kInfinity);
    scale = larger(scale, whole(Combiner::Max, where(counts, size, 0)));
  }
  scale = apply(Op::StopGradient, {scale});
  const Expr sizeOfY =
      weightedSum(magnitude(scale.with(line.weights)), magnitude(scale.with(request_.operand(0))));
  const Expr leastSlope = kLeastSlope + kLeastSlopePerY * sizeOfY / scale;

  Literal steps(DType::F64, {std::ssize(kSteps)});
  for (int64_t i = 0; i < steps.size(); ++i) steps.setFloat(i, kSteps[i]);
  LoopBuilder attempts(builder, steps.size());
  const Expr step(attempts.body(), attempts.addSequence(builder.constant(steps)));
  const Expr leastError = step.with(attempts.addCarry(derivative.filled(kInfinity).value()));
  const Expr bestDifference = step.with(attempts.addCarry(derivative.filled(0).value()));
  const Expr difference = differenceAlong(line, step * step.with(scale.value()));
  const Expr expected = step.with(derivative.value());
  const Expr error =
      magnitude(expected - difference) /
      larger(larger(magnitude(expected), magnitude(difference)), step.with(leastSlope.value()));
  const Expr improves = less(error, leastError);
  Loop& loop = attempts.loop();
  loop.carries[0].next = where(improves, error, leastError).value();
  loop.carries[1].next =
      where(improves | equal(step.with(loop.index), 0), difference, bestDifference).value();
  loop.proceed = less(kGradientTolerance, step.with(loop.carries[0].next)).value();
  const Loop done = attempts.finish();

  Values row(Column::Count);
  row[Column::Error] = done.carries[0].final;
  row[Column::Derivative] = derivative.value();
  row[Column::Difference] = done.carries[1].final;
  row[Column::Element] = element;
  row[Column::WasReached] = derivative.filled(1).value();
  for (Value*& cell : row) cell = builder.reshape(cell, {1});
  return builder.add(Op::Concat, row, Along{0});
}

Expr GradientProbe::derivativeAlong(Builder& builder, const Line& line) const {
  Expr total(builder, builder.scalar(DType::F64, 0));
  if (request_.op == Op::Jvp) {
    Value* tangent = builder.add(Op::Jvp, {request_.operand(0), variables_[0], line.directions[0]});
    return weightedSum(total.with(line.weights), total.with(tangent));
  }
  for (size_t i = 0; i < variables_.size(); ++i)
    total = total + weightedSum(total.with(line.directions[i]), total.with(request_.result(i)));
  return total;
}

Expr GradientProbe::differenceAlong(const Line& line, const Expr& step) const {
  LoopBuilder sides(step.builder(), 2);
  const Expr sign = 1 - 2 * toFloat({sides.body(), sides.loop().index});
  const Expr total = sign.with(sides.addCarry(step.filled(0).value()));
  const Expr y = movedY(line, sign * sign.with(step.value()));
  sides.loop().carries[0].next = (total + sign * weightedSum(y.with(line.weights), y)).value();
  return step.with(sides.finish().carries[0].final) / (2 * step);
}

/// Runs the path again without its checks, which a variable at the edge of its range would fail.
Expr GradientProbe::movedY(const Line& line, const Expr& distance) const {
  Cloner copies;
  const auto move = [&](size_t i) {
    const Expr x = distance.with(copies[variables_[i]]);
    copies.map(variables_[i], (x + repeated(distance, x->shape()) * x.with(line.directions[i])).value());
  };
  for (size_t i = 0; i < variables_.size(); ++i) move(i);
  for (const Node* node : path_) {
    autodiff::recompute(distance.builder(), copies, *node);
    // A variable that is computed from another has just been replaced.
    for (size_t i = 0; i < variables_.size(); ++i) {
      if (variables_[i]->producer == node) move(i);
    }
  }
  return distance.with(copies[request_.operand(0)]);
}

}  // namespace kiln::checks
