// `_switches(f, t, y, held)` serves the library's ODE solvers. It gives `f(t, y)`, and the levels and sides
// of its switches (switches/exposing.h), or None if it has none. It neither fails nor updates anything, so it
// may be called at points that the solution never reaches.

#include "compiler/frontend/evaluator/builtins/table.h"
#include "compiler/frontend/evaluator/calls.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/frontend/evaluator/switches/exposing.h"
#include "compiler/frontend/evaluator/switches/finding.h"

namespace kiln::frontend {
namespace {

/// A region that no node holds, so it never runs. It draws no random numbers from the code after it either.
const ir::Region& trace(Context& c, const Value& function, const ir::Values& inputs) {
  const Setting<int64_t> sites(c.randomSites, c.randomSites);
  ir::Region* region = c.b.graph().newRegion();
  runInRegion(c, region, [&] {
    Arguments arguments;
    for (const ir::Value* input : inputs)
      arguments.push_back({{}, Array(c.b.addParameter(input->type)), c.b.origin.span});
    region->results = {c.b.emit(toArray(c.b, call(c, function, arguments), "what `f` returns"))};
  });
  return *region;
}

Value switches(Call call) {
  const ir::Values inputs{call.b.emit(call.array("t")), call.b.emit(call.array("y"))};
  const ir::Region& function = trace(call.c, call.value("f"), inputs);
  const ir::NodeSet found = findSwitches(function);
  const ir::Size count = countSides(function, found);
  if (count == 0) return ast::None{};

  const Array held = conformLoosely(call.b, call.value("held"), {ir::DType::F64, {count}}, "`held`");
  const Exposed exposed = exposeSwitches(call.b, function, found, inputs, call.b.emit(held));
  return makeList(call.b, {Array(exposed.results.front()), Array(exposed.levels), Array(exposed.sides)});
}

}  // namespace

std::vector<Builtin> switchBuiltins() { return {{"_switches(f, t, y, held)", switches}}; }

}  // namespace kiln::frontend
