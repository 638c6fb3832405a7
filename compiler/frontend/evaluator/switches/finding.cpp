#include "compiler/frontend/evaluator/switches/finding.h"

#include <algorithm>

#include "compiler/frontend/evaluator/rules/custom_rule.h"
#include "compiler/frontend/evaluator/switches/paths.h"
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

/// The operations that lie between the parameters and the results of a function.
class Between {
 public:
  Between(const ir::Region& function, Passing passing) : function_(function), paths_(function, passing) {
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
      equation ? enterRoot(**call, *equation) : enterFunction(ir::Call::of(**call));
      calls.erase(call);
    }
    moving_ = paths_.after(function.parameters);
  }

  void addTo(Switches& switches, const std::function<bool(const ir::Node&)>& isSwitch) const {
    forEachRunNode(function_, [&](const ir::Node& node) {
      if (!isSwitch(node) || !moving_.contains(node.result()) || !needed_.contains(node.result())) return;
      switches.all.insert(&node);
      if (sealed_.contains(node.result())) switches.sealed.insert(&node);
    });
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
  }

  void enterFunction(const ir::Call& call) {
    const ir::ValueSet inside = paths_.after(call.arguments), outside = paths_.before(call.arguments);
    const ir::ValueSet body = paths_.before(call.body->results);
    const auto isInside = [&](const ir::Value* value) {
      return body.contains(value) && inside.contains(value) && !outside.contains(value);
    };
    ir::ValueSet searches;
    forEachRunNode(function_, [&](const ir::Node& node) {
      if (node.op == Op::Loop && std::ranges::any_of(node.results, isInside)) searches.merge(searchOf(node));
    });
    for (const ir::Value* value : body) {
      if (searches.contains(value)) continue;
      needed_.insert(value);
      if (isInside(value)) sealed_.insert(value);
    }
  }

  /// What a loop computes from the floats that it carries. The decisions of a search change all the time, and
  /// what it finds is none the less smooth.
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
  ir::ValueSet moving_, needed_, sealed_;
};

}  // namespace

Switches findSwitches(const ir::Region& function, bool withKinks) {
  withKinks |= runsDerivatives(function);
  Switches switches;
  Between(function, withKinks ? Passing::JumpsAndKinks : Passing::Jumps)
      .addTo(switches, [&](const ir::Node& node) { return mayJump(node) || (withKinks && isExtreme(node)); });
  return switches;
}

Switches findKinks(const ir::Region& function, bool withOpen) {
  Switches kinks = findSwitches(function, false);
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
