#include "compiler/frontend/evaluator/builtins/table.h"

namespace kiln::frontend {

const std::vector<Builtin>& builtins() {
  static const std::vector<Builtin> kTable = [] {
    std::vector<Builtin> table;
    for (const auto family : {elementwiseBuiltins, specialBuiltins, reducingBuiltins, linearAlgebraBuiltins,
                              fourierBuiltins, searchingBuiltins, networkBuiltins})
      for (Builtin& builtin : family()) table.emplace_back(std::move(builtin)).widensHalves = true;
    for (const auto family :
         {makingBuiltins, shapingBuiltins, gradientBuiltins, implicitBuiltins, switchBuiltins})
      for (Builtin& builtin : family()) table.push_back(std::move(builtin));
    return table;
  }();
  return kTable;
}

}  // namespace kiln::frontend
