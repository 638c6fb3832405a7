#include "compiler/frontend/evaluator/expressions.h"

#include "compiler/frontend/evaluator/calls.h"
#include "compiler/frontend/evaluator/iteration.h"
#include "compiler/frontend/evaluator/members.h"
#include "compiler/frontend/evaluator/names.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/frontend/evaluator/operators.h"
#include "compiler/support/overloaded.h"

namespace kiln::frontend {
namespace {

Value evaluateNode(Context&, const ast::Literal& literal) {
  return std::visit(Overloaded{[](bool truth) -> Value { return Array::ofBool(truth); },
                               [](int64_t number) -> Value { return Array::ofSize(number); },
                               [](double number) -> Value { return Array::ofFloat(number); },
                               [](const auto& other) -> Value { return other; }},
                    literal.value);
}

Value evaluateNode(Context& c, const ast::Name& name) { return lookUp(c, name.text); }

Value evaluateNode(Context& c, const ast::Unary& unary) {
  return applyOperator(c, unary.op, evaluate(c, *unary.operand));
}

/// Whether the left side of `and` or `or` is a constant that makes the right side irrelevant.
bool decides(Context& c, const ast::Operator& op, const Value& left) {
  if (op.text != "and" && op.text != "or") return false;
  const Setting<Span> here = c.at(op.span);
  const std::optional<ir::Literal> truth =
      c.b.constantOf(toCondition(c.b, left, fmt::format("each side of `{}`", op.text)));
  return truth && (truth->integerAt(0) != 0) == (op.text == "or");
}

Value evaluateNode(Context& c, const ast::Chain& chain) {
  Value left = evaluate(c, *chain.first);
  for (const ast::Chain::Link& link : chain.links) {
    if (decides(c, link.op, left)) break;
    left = applyOperator(c, link.op, left, evaluate(c, *link.operand));
  }
  return left;
}

Value evaluateNode(Context& c, const ast::Call& node) {
  const Value callee = evaluate(c, *node.callee);
  if (callee.array() || callee.items()) {
    Diagnostic error =
        c.b.error("{} is {}, which cannot be called", quote(node.callee->span), describe(callee));
    const auto* name = node.callee->as<ast::Name>();
    if (const Binding* local = name ? c.frame->find(name->text) : nullptr)
      error.note(local->span, "it is assigned here");
    throw error;
  }
  Arguments arguments;
  for (const ast::Call::Argument& argument : node.arguments) {
    Span span = argument.value->span;
    if (argument.keyword) span.begin = argument.keyword->span.begin;
    arguments.push_back({argument.keyword ? std::string_view(argument.keyword->text) : "",
                         evaluate(c, *argument.value), span});
  }
  return call(c, callee, std::move(arguments));
}

Value evaluateNode(Context& c, const ast::Slice&) { throw c.b.error("a slice is not a size"); }

Value evaluateNode(Context& c, const ast::Subscript& subscript) {
  const Value base = evaluate(c, *subscript.base);
  return subscriptOf(c, base, evaluateIndices(c, subscript));
}

Value evaluateNode(Context& c, const ast::Attribute& attribute) {
  refuseForeignName(c, attribute);
  return attributeOf(c, evaluate(c, *attribute.base), attribute.name);
}

Value evaluateNode(Context& c, const ast::List& list) {
  Values items;
  for (const ast::ExpressionPtr& item : list.items) items.push_back(evaluate(c, *item));
  return makeList(c.b, std::move(items));
}

/// Runs the clauses from `first` on.
void comprehend(Context& c, const ast::Comprehension& comprehension, size_t first, Values& items) {
  if (first == comprehension.clauses.size()) {
    items.push_back(evaluate(c, *comprehension.item));
    return checkListLength(c.b, items.size());
  }
  const ast::Comprehension::Clause& clause = comprehension.clauses[first];
  const Sequences sequences(c, clause.iteration);
  const int64_t length = sequences.constantLength(c);
  for (int64_t position = 0; position < length; ++position) {
    runInScope(c, [&] {
      sequences.bindItemsAt(c, position);
      if (!clause.condition ||
          toFlag(c.b, evaluateCondition(c, *clause.condition), "a comprehension's condition"))
        c.step(comprehension.item->span, [&] { comprehend(c, comprehension, first + 1, items); });
    });
  }
}

Value evaluateNode(Context& c, const ast::Comprehension& comprehension) {
  Values items;
  comprehend(c, comprehension, 0, items);
  return makeList(c.b, std::move(items));
}

}  // namespace

Value evaluateCall(Context& c, const ast::Expression& expression) {
  return c.step(expression.span, [&] {
    Value value = std::visit([&](const auto& node) { return evaluateNode(c, node); }, expression.node);
    if (value.array() && !expression.as<ast::Name>()) checkLimits(c.b, value.array()->type());
    return value;
  });
}

Value evaluate(Context& c, const ast::Expression& expression) {
  Value value = evaluateCall(c, expression);
  if (value.as<Nothing>())
    throw Diagnostic(c.cite(expression.span), "this call returns nothing, but a value is needed");
  return value;
}

Array evaluateCondition(Context& c, const ast::Expression& expression) {
  const Setting<Span> here = c.at(expression.span);
  return toCondition(c.b, evaluate(c, expression), "a condition");
}

ir::Type evaluateType(Context& c, const ast::Type& written) {
  return c.step(written.span, [&] {
    ir::Type type{toDType(c.b, evaluate(c, *written.dtype), "a type's dtype"), {}};
    Values sizes;
    for (const ast::ExpressionPtr& size : written.sizes)
      for (const Value& item : itemsOrSelf(evaluate(c, *size))) sizes.push_back(item);
    type.shape = toShape(c.b, makeList(c.b, std::move(sizes)), "a size");
    c.b.requireShape(type.shape);
    checkLimits(c.b, type);
    return type;
  });
}

}  // namespace kiln::frontend
