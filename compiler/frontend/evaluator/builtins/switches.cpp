// `_switches(f, t, y, held, kinks)` serves the library's ODE solvers. It gives `f(t, y)`, and the levels and
// sides of its switches (switches/exposing.h), or None if it has none. It neither fails nor updates anything,
// so it may be called at points that the solution never reaches.

#include "compiler/frontend/evaluator/builtins/table.h"
#include "compiler/frontend/evaluator/calls.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/frontend/evaluator/rules/custom_rule.h"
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
  const ir::NodeSet found = findSwitches(function, call.flag("kinks"));
  const ir::Size count = countSides(function, found);
  if (count == 0) return ast::None{};

  const Array held = conformLoosely(call.b, call.value("held"), {ir::DType::F64, {count}}, "`held`");
  const Exposed exposed = exposeSwitches(call.b, function, found, inputs, call.b.emit(held));
  return makeList(call.b, {Array(exposed.results.front()), Array(exposed.levels), Array(exposed.sides)});
}

/// Whether a derivative may be taken of `x`. Derivatives come later in the program, so the answer is no until
/// the entry is evaluated again. All such calls in an entry share one answer.
Value isDifferentiated(Call call) {
  call.b.add(ir::Op::Variable, {call.b.emit(call.array("x"))})->name = kProbe;
  call.c.hasProbes = true;
  return Array::ofBool(call.c.areProbesDifferentiated);
}

/// Whether the loop around the call may be differentiated twice. It leaves a rule in a rule there, which such
/// a derivative finds missing, so that the entry is evaluated again with a higher limit.
Value isDifferentiatedTwice(Call call) {
  const ir::Values unused{call.b.scalar(ir::DType::F64, 0)};
  withRule(call.c, unused, {}, [&](const ir::Values&, const ir::Values&) {
    return withRule(call.c, unused, {}, [](const ir::Values& results, const ir::Values&) { return results; });
  });
  return Array::ofBool(call.c.rules.limit - call.c.rules.depth >= 2);
}

}  // namespace

std::vector<Builtin> switchBuiltins() {
  return {{"_switches(f, t, y, held, kinks)", switches},
          {"_is_differentiated(x)", isDifferentiated},
          {"_is_differentiated_twice()", isDifferentiatedTwice}};
}

}  // namespace kiln::frontend
