#include "compiler/frontend/evaluator/switches/finding.h"

#include <algorithm>

#include "compiler/frontend/evaluator/rules/custom_rule.h"
#include "compiler/frontend/evaluator/switches/patterns.h"

namespace kiln::frontend {
namespace {

using ir::Op;

/// Visits what runs with the region, which the rules of its calls do not.
void forEachRunNode(const ir::Region& region, const std::function<void(const ir::Node&)>& visit) {
  for (const ir::Node* node : region.nodes) {
    visit(*node);
    for (const ir::Region* inner : hasRule(*node) ? armsOf(*node) : node->regions)
      forEachRunNode(*inner, visit);
  }
}

/// The derivative of a kink is a jump, so kinks are switches in a function that takes derivatives.
bool runsDerivatives(const ir::Region& function) {
  bool found = false;
  forEachRunNode(function, [&](const ir::Node& node) { found |= kindOf(node.op) == ir::OpKind::Request; });
  return found;
}

ir::NodeSet absoluteDivisors(const ir::Region& function) {
  ir::NodeSet divisors;
  forEachRunNode(function, [&](const ir::Node& node) {
    if (const ir::Node* divisor = absoluteDivisor(node)) divisors.insert(divisor);
  });
  return divisors;
}

/// Whether the node chooses between pieces, or may hide such a choice under a rule.
bool mayDecide(const ir::Node& node) {
  return mayJump(node) || isExtreme(node) || picksExtreme(node) || hasRule(node);
}

/// The operations that lie between the parameters and the results of a function.
class Between {
 public:
  Between(const ir::Region& function, Passing passing, Stops stops = Stops::Heeded)
      : function_(function), paths_(function, passing, stops) {
    std::vector<const ir::Node*> calls;
    forEachRunNode(function, [&](const ir::Node& node) {
      if (hasRule(node)) calls.push_back(&node);
    });
    needed_ = paths_.before(function.results);
    const auto isNeeded = [&](const ir::Node* call) { return anyIn(call->results, needed_); };
    // Entering one call may show that another is needed.
    for (auto call = std::ranges::find_if(calls, isNeeded); call != calls.end();
         call = std::ranges::find_if(calls, isNeeded)) {
      const std::optional<Equation> equation = equationOf(ir::Call::of(**call));
      equation ? enterRoot(**call, *equation) : enterFunction(**call);
      calls.erase(call);
    }
    moving_ = paths_.after(function.parameters);
  }

  void addTo(Switches& switches, const std::function<bool(const ir::Node&)>& isSwitch) const {
    forEachRunNode(function_, [&](const ir::Node& node) {
      if (!isSwitch(node) || !moving_.contains(node.result())) return;
      if (firstTests_.contains(node.result())) switches.firstTests.insert(&node);
      if (!needed_.contains(node.result())) return;
      switches.all.insert(&node);
      if (sealed_.contains(node.result())) switches.sealed.insert(&node);
    });
  }

  Searches searches() const {
    Searches found;
    ir::Values results;
    for (const ir::Node* call : searches_) {
      // These are the values before the rule, since where a search starts may decide what it finds.
      const ir::Values& own = ir::Call::of(*call).body->results;
      if (!anyIn(own, moving_)) continue;
      found.calls.all.insert(call);
      results = std::move(results) + own;
    }
    const ir::ValueSet read = paths_.before(results);
    for (ir::Value* input : function_.parameters + capturesOf(function_))
      if (isFloat(input->dtype()) && read.contains(input)) found.inputs.push_back(input);
    return found;
  }

 private:
  /// The search has its own copy of each operation of the equation, and so holding one would not move the
  /// root.
  void enterRoot(const ir::Node& call, const Equation& equation) {
    const ir::ValueSet search = paths_.before(equation.unknowns);
    for (const ir::Value* value : paths_.before({equation.residual}, equation.unknowns)) {
      needed_.insert(value);
      if (!search.contains(value)) sealed_.insert(value);
    }
    for (ir::Value* unknown : equation.unknowns) paths_.add(call.result(), unknown);
    searches_.insert(&call);
  }

  void enterFunction(const ir::Node& callNode) {
    const ir::Call call = ir::Call::of(callNode);
    const ir::ValueSet inside = paths_.after(call.arguments), outside = paths_.before(call.arguments);
    const ir::ValueSet body = paths_.before(call.body->results);
    const auto isInside = [&](const ir::Value* value) {
      return body.contains(value) && inside.contains(value) && !outside.contains(value);
    };
    ir::ValueSet search;
    forEachRunNode(function_, [&](const ir::Node& node) {
      if (node.op != Op::Loop || std::ranges::none_of(node.results, isInside)) return;
      ir::ValueSet steps = searchOf(node);
      if (steps.empty()) return;
      search.merge(steps);
      // A `while` makes its first test before the loop.
      for (const ir::Value* value : paths_.before({ir::Loop::of(node).count}))
        if (isInside(value) && !isFloat(value->dtype()) && value->producer) firstTests_.insert(value);
    });
    for (const ir::Value* value : body) {
      if (search.contains(value) || (isInside(value) && firstTests_.contains(value))) {
        if (mayDecide(*value->producer)) searches_.insert(&callNode);
        continue;
      }
      needed_.insert(value);
      if (isInside(value)) sealed_.insert(value);
    }
  }

  /// What a loop computes from the floats that it carries. The decisions of a search change all the time, and
  /// what it finds may still be smooth. Only its values can tell.
  ir::ValueSet searchOf(const ir::Node& loop) const {
    ir::Values estimates = each(carriesOf(loop), &ir::Carry::current);
    std::erase_if(estimates, [](const ir::Value* value) { return !isFloat(value->dtype()); });
    const ir::ValueSet reached = paths_.after(estimates);
    ir::ValueSet search;
    forEachNode(*loop.regions[0], [&](const ir::Node& node) {
      if (anyIn(node.results, reached)) search.insert(node.results.begin(), node.results.end());
    });
    return search;
  }

  const ir::Region& function_;
  Paths paths_;
  ir::ValueSet moving_, needed_, sealed_, firstTests_;
  ir::NodeSet searches_;
};

}  // namespace

Switches findSwitches(const ir::Region& function, bool withKinks, Stops stops) {
  withKinks |= runsDerivatives(function);
  Switches switches;
  Between(function, withKinks ? Passing::JumpsAndKinks : Passing::Jumps, stops)
      .addTo(switches, [&](const ir::Node& node) { return mayJump(node) || (withKinks && isExtreme(node)); });
  return switches;
}

Switches findKinks(const ir::Region& function, bool withOpen) {
  Switches kinks = findSwitches(function, false);
  // A search often bends where its start stops being the answer.
  kinks.all.insert(kinks.firstTests.begin(), kinks.firstTests.end());
  kinks.sealed.merge(kinks.firstTests);
  const ir::NodeSet jumps = kinks.all;
  Between(function, Passing::Derivatives).addTo(kinks, [](const ir::Node& node) {
    return isExtreme(node) || picksExtreme(node);
  });

  kinks.sealed.merge(absoluteDivisors(function));  // A mix of their pieces may be 0.

  ir::NodeSet unheld = kinks.sealed;
  forEachRunNode(function, [&](const ir::Node& node) {
    if (node.op == Op::Loop && isUnbounded(ir::Loop::of(node).capacity))
      forEachNode(*node.regions[0], [&](const ir::Node& inner) { unheld.insert(&inner); });
  });
  withOpen &= !runsDerivatives(function);
  std::erase_if(kinks.all, [&](const ir::Node* node) {
    return !unheld.contains(node) && (!withOpen || jumps.contains(node));
  });
  return kinks;
}

Switches findLengths(const ir::Region& function) {
  const ir::NodeSet divisors = absoluteDivisors(function);
  Switches lengths;
  Between(function, Passing::Derivatives).addTo(lengths, [&](const ir::Node& node) {
    return isLength(node) || divisors.contains(&node);
  });
  return lengths;
}

Searches findSearches(const ir::Region& function) { return Between(function, Passing::Jumps).searches(); }

bool isProbeDifferentiated(const ir::Region& body) {
  Paths paths(body, Passing::Derivatives);
  ir::Values variables, probes;
  forEachNode(body, [&](const ir::Node& node) {
    variables = std::move(variables) + variablesOf(node);
    if (node.op == Op::Variable && node.result()->name == kProbe) probes.push_back(node.result());
    if (!hasRule(node)) return;
    for (const ir::Region* region : node.regions)
      for (ir::Value* operand : node.operands)
        for (ir::Value* parameter : region->parameters) paths.add(operand, parameter);
  });
  return !probes.empty() && anyIn(probes, paths.after(variables));
}

}  // namespace kiln::frontend
