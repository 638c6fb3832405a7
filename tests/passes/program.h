#pragma once

#include <string>
#include <vector>

#include "compiler/driver/pipeline.h"
#include "compiler/interpreter/interpreter.h"

namespace kiln::testing {

using Numbers = std::vector<double>;

Numbers numbersIn(const ir::Literal& literal);
ir::Literal literalOf(const ir::Type& type, const Numbers& numbers);

/// Empty if the numbers agree to within a tolerance relative to 1 + |expected|, and in every NaN and
/// infinity.
std::string differences(const Numbers& actual, const Numbers& expected, double tolerance);

/// A model with one entry, for the interpreter.
class Program {
 public:
  /// Every dim has the value `dims`.
  explicit Program(const std::string& text, int64_t dims = 5);

  /// Runs the pipeline, and verifies the IR after each pass.
  Program& compile(driver::PipelineOptions options = {});

  const ir::Function& function() const { return module_.functions.front(); }
  /// Floats lie in [0.1, 0.9] and integers in {0, 1, 2}. They are the same at every call.
  interpreter::Literals randomArguments() const;
  /// Throws if a check fails.
  std::vector<Numbers> run(const interpreter::Literals& arguments) const;

 private:
  ir::Module module_;
  interpreter::Symbols dims_;
};

}  // namespace kiln::testing
