#include "tests/generator/checking/finite_differences.h"

#include <fmt/core.h>

#include <cmath>

namespace kiln::generator {
namespace {

constexpr double kStep = 1e-6;
constexpr double kSlopeTolerance = 1e-6;
constexpr double kSteepestSlope = 0.01 / kStep;
constexpr double kDisagreementMargin = 10;

std::optional<size_t> findPort(const std::vector<ir::Port>& ports, std::string_view name) {
  for (size_t i = 0; i < ports.size(); ++i)
    if (ports[i].name == name) return i;
  return std::nullopt;
}

/// A line through one argument, along which a result claims to know the slope of the cost.
struct Line {
  size_t cost;
  size_t argument;
  size_t result;
  ir::Literal direction;
  bool isGradient;

  double claimedSlope(const Answer& answer) const {
    const ir::Literal& claim = answer.results[result];
    if (!isGradient) return claim.floatAt(0);
    double slope = 0;
    for (int64_t i = 0; i < claim.size(); ++i) slope += claim.floatAt(i) * direction.floatAt(i);
    return slope;
  }

  double costAt(const Trial& trial, double step) const {
    Inputs moved = trial.inputs;
    ir::Literal& x = moved.arguments[argument];
    for (int64_t i = 0; i < x.size(); ++i) x.setFloat(i, x.floatAt(i) + step * direction.floatAt(i));
    const Answer answer = interpret(trial.function, moved);
    return answer.hasFailed ? NAN : answer.results[cost].floatAt(0);
  }
};

std::optional<Line> lineFor(const Trial& trial, size_t result) {
  const ir::Function& function = trial.function;
  const std::string& name = function.results[result].name;
  const bool isGradient = name.starts_with(kGradientPrefix);
  const auto cost = findPort(function.results, kCost);
  if (!cost || (!isGradient && !name.starts_with(kSlopePrefix))) return std::nullopt;
  const std::string variable = name.substr((isGradient ? kGradientPrefix : kSlopePrefix).size());
  const size_t argument = findPort(function.arguments, variable).value();
  const auto tangent = findPort(function.arguments, std::string(kTangentPrefix) + variable);
  return Line{*cost, argument, result,
              tangent ? trial.inputs.arguments[*tangent]
                      : randomTensor(0, name, function.arguments[argument].type, trial.inputs.dims),
              isGradient};
}

void checkLine(const Trial& trial, const Line& line, Counts& counts) {
  ++counts.comparisons;
  const double claimed = line.claimedSlope(trial.expected);
  const double here = trial.expected.results[line.cost].floatAt(0);
  const double ahead = line.costAt(trial, kStep), behind = line.costAt(trial, -kStep);
  const double slope = (ahead - behind) / (2 * kStep);
  const double error = std::isnan(claimed) ? INFINITY : std::abs(claimed - slope);
  if (error <= kSlopeTolerance * (1 + std::abs(slope))) return;

  // Near a kink, or where the cost is too rough or too large, other differences give other slopes. A cost
  // that swings within one step has no slope to speak of.
  const double wider = (line.costAt(trial, 7 * kStep) - line.costAt(trial, -7 * kStep)) / (14 * kStep);
  const double disagreement = std::abs(ahead - 2 * here + behind) / kStep + std::abs(wider - slope);
  const auto noiseOf = [&](const Answer& noisy) {
    return std::abs(line.claimedSlope(noisy) - claimed) +
           std::abs(noisy.results[line.cost].floatAt(0) - here) / kStep;
  };
  if (std::abs(slope) < kSteepestSlope && error > kDisagreementMargin * disagreement &&
      !trial.roundingExplains(noiseOf, error)) {
    throw Fault{"wrong derivative",
                fmt::format("{} gives the slope {}, not {}, at {}", trial.function.results[line.result].name,
                            claimed, slope, toString(trial.inputs.dims))};
  }
  ++counts.inconclusive;
}

}  // namespace

void checkFiniteDifferences(const Trial& trial, Counts& counts) {
  for (size_t result = 0; result < trial.expected.results.size(); ++result)
    if (const auto line = lineFor(trial, result)) checkLine(trial, *line, counts);
}

}  // namespace kiln::generator
