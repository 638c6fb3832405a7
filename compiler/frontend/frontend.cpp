#include "compiler/frontend/frontend.h"

#include "compiler/frontend/evaluator/entry.h"
#include "compiler/frontend/fixed_dims.h"
#include "compiler/frontend/placement.h"

namespace kiln::frontend {

ir::Module loadFile(const std::string& path, const Options& options) {
  return loadText(path, readSource(path, {}), options);
}

ir::Module loadText(const std::string& name, std::string text, const Options& options) {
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
