#include "tests/passes/program.h"

#include <fmt/core.h>

#include <cmath>
#include <random>

#include "compiler/frontend/frontend.h"

namespace kiln::testing {

Numbers numbersIn(const ir::Literal& literal) {
  Numbers numbers(literal.size());
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = literal.floatAt(i);
  return numbers;
}

ir::Literal literalOf(const ir::Type& type, const Numbers& numbers) {
  std::vector<int64_t> shape;
  for (const ir::Size& size : type.shape) shape.push_back(size.asConstant().value());
  ir::Literal literal(type.dtype, shape);
  for (int64_t i = 0; i < literal.size(); ++i) literal.setFloat(i, numbers.at(i));
  return literal;
}

std::string differences(const Numbers& actual, const Numbers& expected, double tolerance) {
  if (actual.size() != expected.size())
    return fmt::format("{} numbers, not {}", actual.size(), expected.size());
  std::string text;
  for (size_t i = 0; i < actual.size(); ++i) {
    const double a = actual[i];
    const double e = expected[i];
    const bool agree = std::isfinite(e) ? std::abs(a - e) <= tolerance * (1 + std::abs(e))
                                        : a == e || (std::isnan(a) && std::isnan(e));
    if (!agree) text += fmt::format("[{}] is {}, not {}; ", i, a, e);
  }
  return text;
}

Program::Program(const std::string& text, int64_t dims) : module_(frontend::loadText("test.kiln", text)) {
  for (const ir::Dim& dim : function().dims) dims_[dim.name] = dims;
}

Program& Program::compile(driver::PipelineOptions options) {
  options.verifyEachPass = true;
  driver::runPipeline(module_, options);
  return *this;
}

interpreter::Literals Program::randomArguments() const {
  std::minstd_rand random(7);
  interpreter::Literals arguments;
  for (const ir::Port& port : function().arguments) {
    ir::Type type = port.type;
    for (ir::Size& size : type.shape) size = interpreter::evaluate(size, dims_);
    Numbers numbers(ir::elementCount(type.shape).constantTerm());
    for (double& number : numbers) {
      number = ir::isFloat(type.dtype) ? 0.1 + 0.8 * random() / std::minstd_rand::max() : random() % 3;
    }
    arguments.push_back(literalOf(type, numbers));
  }
  return arguments;
}

std::vector<Numbers> Program::run(const interpreter::Literals& arguments) const {
  const interpreter::Outcome outcome = interpreter::run(function(), arguments, dims_);
  if (outcome.failure) throw std::runtime_error(outcome.failure->message);
  std::vector<Numbers> results;
  for (const ir::Literal& result : outcome.results) results.push_back(numbersIn(result));
  return results;
}

}  // namespace kiln::testing
