#include "compiler/frontend/evaluator/builtins/table.h"

namespace kiln::frontend {

const std::vector<Builtin>& builtins() {
  static const std::vector<Builtin> kTable = [] {
    std::vector<Builtin> table;
    for (const auto family : {makingBuiltins, elementwiseBuiltins, specialBuiltins, reducingBuiltins,
                              shapingBuiltins, linearAlgebraBuiltins, fourierBuiltins, searchingBuiltins,
                              networkBuiltins, gradientBuiltins, implicitBuiltins, switchBuiltins})
      for (Builtin& builtin : family()) table.push_back(std::move(builtin));
    return table;
  }();
  return kTable;
}

}  // namespace kiln::frontend
