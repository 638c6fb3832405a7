#include "compiler/frontend/evaluator/rules/derivative_block.h"

#include "compiler/frontend/evaluator/calls.h"
#include "compiler/frontend/evaluator/names.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/frontend/evaluator/rules/cone.h"
#include "compiler/frontend/evaluator/rules/custom_rule.h"
#include "compiler/frontend/evaluator/rules/linearity.h"
#include "compiler/frontend/evaluator/statements.h"
#include "compiler/numpy/promotion.h"

namespace kiln::frontend {
namespace {

ir::Values floatsOf(numpy::Builder& b, const Value& value) {
  ir::Values floats;
  for (const Array& tensor : tensorsOf(value))
    if (isFloat(tensor.dtype())) floats.push_back(b.emit(tensor));
  return floats;
}

/// The value with the next of some others in the place of each float tensor.
Value withFloats(const Value& value, ir::Values::const_iterator& next) {
  Arrays tensors = tensorsOf(value);
  for (Array& tensor : tensors)
    if (isFloat(tensor.dtype())) tensor = Array(*next++, tensor.weak());
  return withTensors(value, tensors);
}

class DerivativeBlock {
 public:
  DerivativeBlock(Context& c, const ast::Declaration& function)
      : c_(c), declaration_(function), block_(*function.as<ast::Function>()->derivative) {
    // The tensors of a list become variables of their own too, since the body may also read them from
    // outside.
    for (const ast::Parameter& parameter : function.as<ast::Function>()->parameters) {
      Value& argument = c.frame->find(parameter.name.text)->value;
      ir::Values floats = floatsOf(c.b, argument);
      if (argument.items())
        for (ir::Value*& value : floats) value = c.b.add(ir::Op::Variable, {value});
      auto next = floats.cbegin();
      arguments_.push_back(argument = withFloats(argument, next));
      variables_ = std::move(variables_) + floats;
    }
    atEntry_ = c.frame->scopes;
  }

  Value run() {
    const int firstId = c_.b.graph().valueCount();
    result_ = runBody(c_, declaration_);
    const ir::Values values = floatsOf(c_.b, result_);
    if (values.empty())
      throw Diagnostic(c_.cite(block_.span), "`{}` returns no float, so it cannot have a `derivative`",
                       declaration_.name.text);
    if (c_.frame->isConstant || takesTangents()) return result_;

    const Cone body(variables_, values, firstId);
    const ir::Values results =
        withRule(c_, values, variables_ + body.inputs(), [&](const ir::Values& ys, const ir::Values& xs) {
          const auto captured = xs.begin() + variables_.size();
          ir::Values terms = evaluateBlock(ys, {xs.begin(), captured});
          if (captured == xs.end()) return terms;
          const ir::Values own = body.evaluate(c_.b, variables_, {captured, xs.end()});
          for (size_t i = 0; i < terms.size(); ++i) terms[i] = c_.b.add(ir::Op::Add, {terms[i], own[i]});
          return terms;
        });
    auto next = results.cbegin();
    return withFloats(result_, next);
  }

 private:
  /// A rule that calls a function on its tangents uses it as a linear map, and the body says which.
  bool takesTangents() const { return !nodesBetween(c_.rules.tangents, variables_).empty(); }

  /// That of an integer is zero, and what is no tensor has None.
  Value tangentOf(const Value& argument, ir::Values::const_iterator& next, ir::Values& tangents) {
    if (argument.items()) {
      Values items;
      for (const Value& item : *argument.items()) items.push_back(tangentOf(item, next, tangents));
      return makeList(c_.b, std::move(items));
    }
    const Array* tensor = argument.array();
    if (!tensor) return ast::None{};
    if (isFloat(tensor->dtype())) return Array(tangents.emplace_back(*next++), tensor->weak());
    return Array(tangents.emplace_back(c_.b.zeros({ir::DType::F64, tensor->shape()})), true);
  }

  ir::Values evaluateBlock(const ir::Values& results, const ir::Values& parameters) {
    const Setting<Span> here = c_.at(block_.span);
    const Setting<std::vector<Scope>> atEntry(c_.frame->scopes, atEntry_);
    const Setting<bool> inDerivative(c_.frame->inDerivative, true);
    auto result = results.cbegin(), parameter = parameters.cbegin();
    const auto bind = [&](const ast::Name& name, const Value& value) {
      c_.frame->bind(name.text, {value, c_.cite(name.span)});
    };
    bind(block_.names.front(), withFloats(result_, result));
    ir::Values tangents;
    for (size_t i = 0; i < arguments_.size(); ++i)
      bind(block_.names[i + 1], tangentOf(arguments_[i], parameter, tangents));
    const Setting<ir::Values> inBlock(c_.rules.tangents, tangents);
    execute(c_, block_.body);

    const Binding* returned = c_.frame->find(kReturned);
    const Setting<Span> atReturn = c_.at(returned ? returned->span : block_.span);
    ir::Values terms;
    addTerms(result_, returned ? usableValue(c_, *returned) : Value(), terms);
    requireLinear(terms, tangents);
    return terms;
  }

  void addTerms(const Value& result, const Value& tangent, ir::Values& terms) {
    constexpr std::string_view kWhat = "what a `derivative` returns";
    if (const Values* items = result.items()) {
      if (!tangent.items() || tangent.items()->size() != items->size())
        throw mustBe(c_.b, kWhat, "like the result, " + describe(result), tangent);
      for (size_t i = 0; i < items->size(); ++i) addTerms((*items)[i], (*tangent.items())[i], terms);
    } else if (const Array* y = result.array(); y && isFloat(y->dtype())) {
      const Array& given = toTensor(c_.b, tangent, kWhat);
      const Array term = y->weak() ? cast(c_.b, given, y->kind()) : given;
      terms.push_back(c_.b.emit(conformLoosely(c_.b, broadcastTo(c_.b, term, y->shape()), y->type(), kWhat)));
    }
  }

  void requireLinear(const ir::Values& terms, const ir::Values& tangents) {
    const Linearity linearity(*c_.b.region(), tangents);
    for (const ir::Value* term : terms) {
      const ir::Value* fault = linearity.findFault(term);
      if (!fault) continue;
      if (!linearity.depends(fault))
        throw c_.b.error("a `derivative` must be linear in the tangents, but this does not use them")
            .note({}, "multiply each slope by its argument's tangent");
      throw Diagnostic(fault->producer ? fault->producer->origin.span : c_.b.origin.span,
                       "a `derivative` must be linear in the tangents, and this is not")
          .note({}, "tangents may be scaled, moved and added to each other; a search needs `implicit`");
    }
    linearity.dropChecksOfTangents(*c_.b.region());
  }

  Context& c_;
  const ast::Declaration& declaration_;
  const ast::Function::Derivative& block_;
  Values arguments_;
  ir::Values variables_;  // Their floats.
  std::vector<Scope> atEntry_;
  Value result_;
};

}  // namespace

Value runWithDerivative(Context& c, const ast::Declaration& function) {
  return DerivativeBlock(c, function).run();
}

}  // namespace kiln::frontend
