#include "tests/generator/checking/trial.h"

#include <fmt/core.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "compiler/ir/walk.h"
#include "tests/generator/choices.h"
#include "tests/generator/writing/loops.h"

namespace kiln::generator {
namespace {

using ir::DType;
using ir::Literal;
using ir::Op;

constexpr double kSingleTolerance = 2e-5;
constexpr double kDoubleTolerance = 1e-11;
constexpr int kNoisyRuns = 16;
constexpr double kNoiseInLastPlaces = 4;
constexpr double kNoiseMargin = 30;
constexpr double kNearOverflow = 1e30;

Inputs inputsFor(const ir::Module& module, const ir::Function& function, uint64_t seed, const Dims& dims) {
  Inputs inputs{dims, {}, interpreter::Literals(module.stored.size())};
  for (const ir::Port& port : function.arguments)
    inputs.arguments.push_back(randomTensor(seed, port.name, port.type, dims));
  for (const int index : function.reads) {
    const ir::StoredTensor& tensor = module.stored[index];
    Literal& value = inputs.stored[index] = randomTensor(seed, tensor.name, tensor.type, dims);
    // Variances and counts of steps are never negative.
    for (int64_t i = 0; !tensor.trainable && i < value.size(); ++i)
      value.setFloat(i, std::abs(value.floatAt(i)));
  }
  return inputs;
}

bool canRound(const ir::Node& node) {
  constexpr Op kExact[] = {Op::Cast,   Op::Neg,    Op::Abs,      Op::Sign,    Op::Floor,
                           Op::Ceil,   Op::Round,  Op::FloorDiv, Op::Maximum, Op::Minimum,
                           Op::Select, Op::Concat, Op::Update,   Op::Gather,  Op::Scatter};
  const ir::OpKind kind = kindOf(node.op);
  if (node.op == Op::Reduce) {
    const ir::Combiner combiner = node.get<ir::Reduction>().combiner;
    return combiner == ir::Combiner::Sum || combiner == ir::Combiner::Product;
  }
  return kind != ir::OpKind::Source && kind != ir::OpKind::View && kind != ir::OpKind::Identity &&
         std::find(std::begin(kExact), std::end(kExact), node.op) == std::end(kExact);
}

void addNoise(Literal& tensor, Choices& choices, bool sparesWholeNumbers) {
  const double noise = kNoiseInLastPlaces * (tensor.dtype() == DType::F32 ? FLT_EPSILON : DBL_EPSILON);
  for (int64_t i = 0; isFloat(tensor.dtype()) && i < tensor.size(); ++i) {
    const double value = tensor.floatAt(i);
    if (!sparesWholeNumbers || value != std::floor(value))
      tensor.setFloat(i, value * (1 + choices.uniform(-noise, noise)));
  }
}

double largestOf(const Literal& tensor) {
  double largest = 0;
  for (int64_t i = 0; i < tensor.size(); ++i) largest = std::max(largest, std::abs(tensor.floatAt(i)));
  return largest;
}

double toleranceOf(const ir::Function& function) {
  bool hasSingles = false;
  forEachNode(*function.body, [&](const ir::Node& node) {
    for (const ir::Value* result : node.results) hasSingles |= isSingle(result->dtype());
  });
  return hasSingles ? kSingleTolerance : kDoubleTolerance;
}

double gapAt(const Literal& a, const Literal& b, int64_t i) {
  if (!isFloat(a.dtype())) return a.integerAt(i) == b.integerAt(i) ? 0 : INFINITY;
  const double x = a.floatAt(i), y = b.floatAt(i);
  if (std::isnan(x) || std::isnan(y)) return std::isnan(x) == std::isnan(y) ? 0 : INFINITY;
  return x == y ? 0 : std::abs(x - y);
}

std::string describeGap(const Literal& found, const Literal& expected) {
  if (found.type() != expected.type())
    return fmt::format("is {}, not {}", found.type().str(), expected.type().str());
  int64_t worst = 0;
  for (int64_t i = 0; i < found.size(); ++i)
    if (gapAt(found, expected, i) > gapAt(found, expected, worst)) worst = i;
  return fmt::format("({}) has {} at {}, not {}", found.type().str(), found.floatAt(worst), worst,
                     expected.floatAt(worst));
}

/// The stored tensors, and then the results.
const Literal& valueOf(const Answer& answer, size_t place) {
  return place < answer.stored.size() ? answer.stored[place] : answer.results[place - answer.stored.size()];
}

}  // namespace

Literal randomTensor(uint64_t seed, const std::string& name, const ir::Type& type, const Dims& dims) {
  Choices choices(seed, name);
  Literal tensor = interpreter::zerosOf(type, dims);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    isFloat(type.dtype)
        ? tensor.setFloat(i, choices.uniform(-1, 1))
        : tensor.setInteger(i, type.dtype == DType::Bool ? choices.below(2) : choices.between(-9, 40));
  }
  return tensor;
}

double distance(const Literal& a, const Literal& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return INFINITY;
  double distance = 0;
  for (int64_t i = 0; i < a.size(); ++i) distance = std::max(distance, gapAt(a, b, i));
  return distance;
}

Answer interpret(const ir::Function& function, const Inputs& inputs, const interpreter::Observer& observer) {
  Dims symbols = inputs.dims;
  symbols.emplace(ir::kUnboundedSymbol, kMostOpenSteps);  // The reference stores every step.
  const interpreter::Outcome outcome =
      interpreter::run(function, inputs.arguments, symbols, inputs.stored, observer);
  if (outcome.failure && outcome.failure->message.find(kAssertion) == std::string::npos)
    throw Fault{"failed call", outcome.failure->span.place() + ": " + outcome.failure->message};
  interpreter::Literals stored = inputs.stored;
  for (size_t i = 0; i < outcome.updates.size(); ++i) stored[function.writes[i]] = outcome.updates[i];
  Answer answer{outcome.failure.has_value(), {}, outcome.results};
  for (const int index : function.reads) answer.stored.push_back(stored[index]);
  return answer;
}

Trial::Trial(const ir::Module& module, size_t entry, uint64_t seed, const Dims& dims)
    : module(module),
      function(module.functions[entry]),
      entry(entry),
      inputs(inputsFor(module, function, seed, dims)),
      expected(interpret(function, inputs)) {}

bool Trial::roundingExplains(const std::function<double(const Answer&)>& change, double error) const {
  for (int run = 0; run < kNoisyRuns; ++run) {
    Choices choices(run, "noise");
    Inputs noisy = inputs;
    for (Literal& argument : noisy.arguments) addNoise(argument, choices, false);
    for (Literal& tensor : noisy.stored) addNoise(tensor, choices, false);
    bool overflows = false;
    const Answer answer = interpret(function, noisy, [&](const ir::Node& node, Literal& result) {
      if (!canRound(node)) return;
      // Exponents and the orders of special functions are computed with these, and must stay whole.
      addNoise(result, choices, node.op == Op::Add || node.op == Op::Sub);
      overflows |= largestOf(result) > kNearOverflow;
    });
    if (overflows || answer.hasFailed != expected.hasFailed || kNoiseMargin * change(answer) >= error)
      return true;
  }
  return false;
}

void Trial::judge(const Answer& found, const std::string& circumstances, Counts& counts) const {
  ++counts.comparisons;
  const auto fault = [&](const std::string& kind, const std::string& what) {
    return Fault{kind, fmt::format("{} at {}, {}", what, toString(inputs.dims), circumstances)};
  };
  if (found.hasFailed != expected.hasFailed) {
    if (!roundingExplains([](const Answer&) { return 0; }, 1))
      throw fault("wrong status", found.hasFailed ? "the call failed" : "the call did not fail");
    ++counts.inconclusive;
    return;
  }
  const double tolerance = expected.hasFailed ? 0 : toleranceOf(function);
  bool isInconclusive = false;
  for (size_t place = 0; place < expected.stored.size() + expected.results.size(); ++place) {
    const Literal& wanted = valueOf(expected, place);
    const double error = distance(valueOf(found, place), wanted);
    if (error == 0 || (std::isfinite(error) && error <= tolerance * (1 + largestOf(wanted)))) continue;
    isInconclusive = true;
    if (roundingExplains([&](const Answer& noisy) { return distance(valueOf(noisy, place), wanted); }, error))
      continue;
    const std::string& name = place < expected.stored.size()
                                  ? module.stored[function.reads[place]].name
                                  : function.results[place - expected.stored.size()].name;
    throw fault("wrong value", name + " " + describeGap(valueOf(found, place), wanted));
  }
  counts.inconclusive += isInconclusive;
}

}  // namespace kiln::generator
