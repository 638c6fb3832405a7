#pragma once

#include <functional>

#include "compiler/driver/pipeline.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/ir/builder.h"

namespace kiln::testing {

/// A module of one function, whose body a test builds from the IR.
class BuiltFunction {
 public:
  using Body = std::function<ir::Values(ir::Builder& builder, const ir::Values& arguments)>;

  BuiltFunction(const interpreter::Literals& arguments, const Body& body) {
    ir::Function& function = module.functions.emplace_back();
    ir::Builder builder(function.graph, function.body);
    for (const ir::Literal& argument : arguments) {
      function.arguments.push_back({"x", argument.type()});
      builder.addParameter(argument.type());
    }
    function.body->results = body(builder, function.body->parameters);
    for (const ir::Value* result : function.body->results) function.results.push_back({"y", result->type});
  }

  BuiltFunction& compile(driver::PipelineOptions options = {}) {
    options.verifyEachPass = true;
    driver::runPipeline(module, options);
    return *this;
  }

  interpreter::Literals run(const interpreter::Literals& arguments) const {
    return interpreter::run(module.functions.front(), arguments, {}).results;
  }

  ir::Module module;
};

}  // namespace kiln::testing
