#pragma once

#include "compiler/frontend/evaluator/builtin.h"

/// Each file of this folder is a family of built-ins: their signatures, and how their arguments reach
/// `numpy`.
namespace kiln::frontend {

namespace np = numpy;
using Call = const BuiltinCall&;

std::vector<Builtin> elementwiseBuiltins();
std::vector<Builtin> fourierBuiltins();
std::vector<Builtin> gradientBuiltins();
std::vector<Builtin> implicitBuiltins();
std::vector<Builtin> linearAlgebraBuiltins();
std::vector<Builtin> makingBuiltins();
std::vector<Builtin> networkBuiltins();
std::vector<Builtin> reducingBuiltins();
std::vector<Builtin> searchingBuiltins();
std::vector<Builtin> shapingBuiltins();
std::vector<Builtin> specialBuiltins();
std::vector<Builtin> switchBuiltins();

using OverAxes = Array (*)(np::Builder&, const Array&, const ir::Axes&);

/// For `f(x, axis)`, where `axis` may be a list.
template <OverAxes function>
Value alongAxes(Call call) {
  const Array x = call.array("x");
  return function(call.b, x, call.axes(x.rank()));
}

}  // namespace kiln::frontend
