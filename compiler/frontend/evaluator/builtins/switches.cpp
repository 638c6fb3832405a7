// `_switches(f, t, y, held, kinks)` serves the library's ODE solvers. It gives `f(t, y)`, and the levels and
// sides of its switches (switches/exposing.h), or None if it has none. It neither fails nor updates anything,
// so it may be called at points that the solution never reaches. `_kinks(f, t, y, held, open)` does the same
// for kinks, whose pieces it mixes, and `_lengths(f, t, y, held)` for lengths, which it scales.
// `_conditions` is `_switches` with those behind `stop_gradient` too. `_searches(f, t, y)` gives the slope,
// the results of searches, their sizes, and the sum of the searches' inputs. Its derivatives cannot fail
// either. `_unchecked(f, t, y)` gives the slope alone, so that it is not computed if nothing reads it.

#include "compiler/frontend/evaluator/builtins/table.h"
#include "compiler/frontend/evaluator/calls.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/frontend/evaluator/rules/rule_depth.h"
#include "compiler/frontend/evaluator/switches/exposing.h"
#include "compiler/frontend/evaluator/switches/finding.h"
#include "compiler/ir/clone.h"

namespace kiln::frontend {
namespace {

/// A region that no node holds, so it never runs. It draws no random numbers from the code after it either.
ir::Region& trace(Context& c, const Value& function, const ir::Values& inputs) {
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

Value expose(Call call, DescribePieces describe, const std::function<Switches(const ir::Region&)>& find) {
  const ir::Values inputs{call.b.emit(call.array("t")), call.b.emit(call.array("y"))};
  const ir::Region& function = trace(call.c, call.value("f"), inputs);
  const Switches found = find(function);
  const ir::Size count = countSides(function, found);
  if (count == 0) return ast::None{};

  const Array held = conformLoosely(call.b, call.value("held"), {ir::DType::F64, {count}}, "`held`");
  const Exposed exposed = exposeSwitches(call.b, function, found, describe, inputs, call.b.emit(held));
  return makeList(call.b, {Array(exposed.results.front()), Array(exposed.levels), Array(exposed.sides)});
}

Value switches(Call call) {
  return expose(call, chosenPieces, [&](const ir::Region& f) { return findSwitches(f, call.flag("kinks")); });
}

Value kinks(Call call) {
  return expose(call, mixedPieces, [&](const ir::Region& f) { return findKinks(f, call.flag("open")); });
}

Value lengths(Call call) { return expose(call, scaledPieces, findLengths); }

Value conditions(Call call) {
  return expose(call, chosenPieces,
                [&](const ir::Region& f) { return findSwitches(f, call.flag("kinks"), Stops::Ignored); });
}

Value unchecked(Call call) {
  const ir::Values inputs{call.b.emit(call.array("t")), call.b.emit(call.array("y"))};
  const ir::Region& function = trace(call.c, call.value("f"), inputs);
  ir::Value* unused = call.b.zeros({ir::DType::F64, {0}});
  return Array(exposeSwitches(call.b, function, {}, nullptr, inputs, unused).results.front());
}

Value searches(Call call) {
  numpy::Builder& b = call.b;
  const ir::Values inputs{b.emit(call.array("t")), b.emit(call.array("y"))};
  ir::Region& function = trace(call.c, call.value("f"), inputs);
  dropChecksWithRules(function);
  const Searches found = findSearches(function);
  const ir::Size count = countSides(function, found.calls);
  if (count == 0) return ast::None{};

  ir::Value* unused = b.zeros({ir::DType::F64, {count}});
  const Exposed exposed = exposeSwitches(b, function, found.calls, nullptr, inputs, unused);
  // The sum matters only in what it depends on.
  ir::Cloner arguments;
  arguments.map(function.parameters, inputs);
  ir::Value* total = b.scalar(ir::DType::F64, 0);
  for (ir::Value* input : arguments[found.inputs])
    total = b.add(ir::Op::Add, {total, b.sum(flattened(b, input), {0})});
  return makeList(
      b, {Array(exposed.results.front()), Array(exposed.sides), Array(exposed.levels), Array(total)});
}

/// Whether a derivative may be taken of `x`. Derivatives come later in the program, so the answer is no until
/// the entry is evaluated again. All such calls in an entry share one answer.
Value isDifferentiated(Call call) {
  call.b.add(ir::Op::Variable, {call.b.emit(call.array("x"))})->name = kProbe;
  call.c.hasProbes = true;
  return Array::ofBool(call.c.answers.isDifferentiated);
}

/// Likewise, whether the loop around any call with this probe may be differentiated as often as it asks.
Value probeOrder(Call call, std::string_view probe, bool answer) {
  call.b.add(ir::Op::Variable, {call.b.scalar(ir::DType::F64, 0)})->name = probe;
  call.c.hasProbes = true;
  return Array::ofBool(answer);
}

Value isDifferentiatedOnce(Call call) {
  return probeOrder(call, kOnceProbe, call.c.answers.isDifferentiatedOnce);
}

Value isDifferentiatedTwice(Call call) {
  return probeOrder(call, kTwiceProbe, call.c.answers.isDifferentiatedTwice);
}

}  // namespace

std::vector<Builtin> switchBuiltins() {
  return {{"_switches(f, t, y, held, kinks)", switches},
          {"_kinks(f, t, y, held, open)", kinks},
          {"_lengths(f, t, y, held)", lengths},
          {"_conditions(f, t, y, held, kinks)", conditions},
          {"_unchecked(f, t, y)", unchecked},
          {"_searches(f, t, y)", searches},
          {"_is_differentiated(x)", isDifferentiated},
          {"_is_differentiated_once()", isDifferentiatedOnce},
          {"_is_differentiated_twice()", isDifferentiatedTwice}};
}

}  // namespace kiln::frontend
