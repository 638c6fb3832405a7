#include "tests/onnx/runner.h"

#include <algorithm>
#include <cmath>

#include "compiler/driver/pipeline.h"
#include "compiler/frontend/frontend.h"
#include "compiler/interpreter/interpreter.h"
#include "runtime/model/instance.h"
#include "tests/onnx/serialized.h"
#include "tests/support/scratch_folder.h"

namespace kiln::onnx {

Literals runInterpreted(const ModelSource& source, const CompileOptions& options, const Literals& arguments) {
  const frontend::Options settings{.defines = options.defines, .fixedDims = options.dims};
  ir::Module module = source.text ? frontend::loadText(source.path, *source.text, settings)
                                  : frontend::loadFile(source.path, settings);
  driver::runPipeline(module, {.optimize = options.optimize, .verifyEachPass = true});
  Literals stored;
  for (const ir::StoredTensor& tensor : module.stored)
    stored.push_back(tensor.initializer.kind == ir::Initializer::Kind::Seed ? integers({2}, {0})
                                                                            : tensor.initializer.pattern);
  const interpreter::Outcome outcome = interpreter::run(module.functions.front(), arguments, {}, stored);
  if (outcome.failure) throw std::runtime_error(outcome.failure->message);
  return outcome.results;
}

Literals runCompiled(const ModelSource& source, const CompileOptions& options, const Literals& arguments) {
  const ScratchFolder folder;
  CompiledModel(source, options).writeLibrary(folder / "libmodel.so");
  runtime::Instance instance{runtime::Library(folder / "libmodel.so")};
  const kiln_entry& entry = instance.descriptor().entries[0];
  runtime::DimBinder binder(instance.descriptor(), entry);
  std::vector<runtime::Tensor> tensors;
  for (const ir::Literal& argument : arguments) {
    binder.bindArgument(tensors.size(), argument.shape(), "an argument");
    tensors.emplace_back(static_cast<runtime::DType>(argument.dtype()), argument.shape());
    std::ranges::copy(argument.bytes(), tensors.back().bytes().begin());
  }
  runtime::Call call = instance.prepare(entry, {binder.finish(), tensors});
  instance.run(call);
  Literals results;
  for (const auto& [name, tensor] : call.results())
    std::ranges::copy(
        tensor.bytes(),
        results.emplace_back(static_cast<ir::DType>(tensor.dtype()), tensor.shape()).mutableBytes().begin());
  return results;
}

ir::Literal tensorOf(ir::DType dtype, std::vector<int64_t> shape, const std::vector<double>& elements) {
  ir::Literal literal(dtype, std::move(shape));
  for (int64_t i = 0; i < literal.size(); ++i) literal.setFloat(i, elements.at(i % elements.size()));
  return literal;
}

ir::Literal counting(std::vector<int64_t> shape) {
  ir::Literal literal(ir::DType::F32, std::move(shape));
  for (int64_t i = 0; i < literal.size(); ++i) literal.setInteger(i, i);
  return literal;
}

testing::AssertionResult areClose(const Literals& found, const Literals& wanted) {
  if (found.size() != wanted.size()) return testing::AssertionFailure() << found.size() << " results";
  for (size_t r = 0; r < found.size(); ++r) {
    if (found[r].type() != wanted[r].type())
      return testing::AssertionFailure()
             << "result " << r << " is " << found[r].type().str() << ", not " << wanted[r].type().str();
    const double tolerance = found[r].dtype() == ir::DType::BF16 ? 0x1p-6 : 1e-3;
    for (int64_t i = 0, count = found[r].size(); i < count; ++i) {
      const double x = found[r].floatAt(i), y = wanted[r].floatAt(i);
      const bool isClose = x == y || (std::isnan(x) && std::isnan(y)) ||
                           (std::isfinite(y) && std::abs(x - y) <= 1e-6 + tolerance * std::abs(y));
      if (isFloat(found[r].dtype()) ? !isClose : found[r].integerAt(i) != wanted[r].integerAt(i))
        return testing::AssertionFailure()
               << "element " << i << " of result " << r << " is " << x << ", not " << y;
    }
  }
  return testing::AssertionSuccess();
}

ModelSource modelOf(int opset, const std::string& graph) { return {"m.onnx", serialize(opset, graph)}; }

void expectResults(const ModelSource& model, const Literals& arguments, const Literals& wanted,
                   const CompileOptions& options) {
  EXPECT_TRUE(areClose(runInterpreted(model, options, arguments), wanted));
  EXPECT_TRUE(areClose(runCompiled(model, options, arguments), wanted));
}

std::string refusalOf(const ModelSource& source) try {
  check(source);
  return "";
} catch (const Diagnostic& error) {
  return error.what();
}

}  // namespace kiln::onnx
