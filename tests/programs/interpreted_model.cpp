#include <algorithm>
#include <random>

#include "compiler/driver/pipeline.h"
#include "compiler/frontend/frontend.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/ir/verifier.h"
#include "tests/programs/models.h"

namespace kiln::programs {
namespace {

void setElement(ir::Literal& literal, int64_t index, long double value) {
  isFloat(literal.dtype()) ? literal.setFloat(index, value) : literal.setInteger(index, value);
}

ir::Literal toLiteral(const Numbers& numbers, ir::DType dtype) {
  ir::Literal literal(dtype, numbers.shape);
  for (int64_t i = 0; i < literal.size(); ++i) setElement(literal, i, numbers.elements[i]);
  return literal;
}

Numbers toNumbers(const ir::Literal& literal) {
  const ir::DType dtype = literal.dtype();
  Numbers numbers{literal.shape(),
                  {},
                  !isFloat(dtype)           ? 0
                  : dtype == ir::DType::F32 ? kSingleTolerance
                                            : kDoubleTolerance};
  for (int64_t i = 0; i < literal.size(); ++i)
    numbers.elements.push_back(isFloat(dtype) ? literal.floatAt(i)
                                              : static_cast<long double>(literal.integerAt(i)));
  return numbers;
}

ir::Literal initialValue(const ir::StoredTensor& tensor, std::mt19937& random) {
  using Kind = ir::Initializer::Kind;
  const ir::Initializer& how = tensor.initializer;
  std::vector<int64_t> shape;
  for (const ir::Size& size : tensor.type.shape) shape.push_back(size.constantTerm());
  ir::Literal literal(tensor.type.dtype, shape);
  const std::vector<long double> pattern = toNumbers(how.pattern).elements;
  for (int64_t i = 0; i < literal.size(); ++i) {
    if (how.kind == Kind::Repeat) setElement(literal, i, pattern[i % pattern.size()]);
    if (how.kind == Kind::Normal)
      literal.setFloat(i, how.offset + how.scale * std::normal_distribution()(random));
    if (how.kind == Kind::Uniform)
      literal.setFloat(i, how.offset + how.scale * std::uniform_real_distribution()(random));
  }
  return literal;
}

class InterpretedModel : public Model {
 public:
  InterpretedModel(const ProgramFile& program, bool optimize)
      : module_(frontend::loadFile(program.path, {.fixedDims = program.dims})) {
    for (const ir::Function& function : module_.functions) ir::verify(function);
    driver::runPipeline(module_, {.optimize = optimize, .verifyEachPass = true});
    std::mt19937 random(1);
    for (const ir::StoredTensor& tensor : module_.stored) stored_.push_back(initialValue(tensor, random));
  }

  Outcome call(const std::string& entry, const Words& words) override {
    const auto found = std::find_if(module_.functions.begin(), module_.functions.end(),
                                    [&](const ir::Function& function) { return function.name == entry; });
    const ir::Function& function = module_.functions.at(found - module_.functions.begin());
    interpreter::Symbols dims;
    for (const ir::Dim& dim : function.dims)
      if (words.contains(dim.name)) dims[dim.name] = std::stoll(words.at(dim.name));
    interpreter::Literals arguments;
    for (const ir::Port& port : function.arguments)
      arguments.push_back(words.contains(port.name)
                              ? toLiteral(readNumbers(words.at(port.name)), port.type.dtype)
                              : port.defaultValue.value());

    const interpreter::Outcome ran = interpreter::run(function, arguments, dims, stored_);
    if (ran.failure) return {{}, ran.failure->span.place() + ": " + ran.failure->message};
    Outcome outcome;
    for (size_t i = 0; i < ran.results.size(); ++i)
      outcome.results[function.results[i].name] = toNumbers(ran.results[i]);
    for (size_t i = 0; i < ran.updates.size(); ++i) stored_[function.writes[i]] = ran.updates[i];
    return outcome;
  }

 private:
  ir::Module module_;
  interpreter::Literals stored_;
};

}  // namespace

std::unique_ptr<Model> interpret(const ProgramFile& program, bool optimize) {
  return std::make_unique<InterpretedModel>(program, optimize);
}

}  // namespace kiln::programs
