#include "compiler/frontend/frontend.h"

#include "compiler/frontend/evaluator/entry.h"
#include "compiler/frontend/fixed_dims.h"
#include "compiler/frontend/placement.h"
#include "compiler/onnx/entry.h"
#include "compiler/onnx/reader.h"

namespace kiln::frontend {
namespace {

ir::Module loadOnnx(const onnx::Model& model, const Options& options) {
  ir::Module module = onnx::moduleOf(model, options.defines, options.fixedDims);
  for (ir::StoredTensor& tensor : module.stored)
    tensor.frozen = tensor.trainable && options.isFrozen && options.isFrozen(tensor.name);
  fixDims(module, options.fixedDims);
  return module;
}

}  // namespace

ir::Module loadFile(const std::string& path, const Options& options) {
  if (onnx::isModelPath(path)) return loadOnnx(onnx::readModel(path), options);
  return loadText(path, readSource(path, {}), options);
}

ir::Module loadText(const std::string& name, std::string text, const Options& options) {
  if (onnx::isModelPath(name)) return loadOnnx(onnx::readModel(name, text), options);
  ir::Module module;
  Program program(module, name, std::move(text), options);
  translateDeclarations(program);
  for (const ast::Declaration* declaration : program.globals().inOrder())
    if (const auto* function = declaration->as<ast::Function>();
        function && function->kind == ast::Function::Kind::Export)
      translateEntry(program, *declaration);
  placeOperations(module);
  fixDims(module, options.fixedDims);
  return module;
}

}  // namespace kiln::frontend
