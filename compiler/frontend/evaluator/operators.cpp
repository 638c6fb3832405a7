#include "compiler/frontend/evaluator/operators.h"

#include "compiler/frontend/evaluator/operands.h"
#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/linear_algebra.h"

namespace kiln::frontend {
namespace {

using ir::Op;

struct Primitive {
  std::string_view text;
  Op op;
  bool swapsOperands = false;
};

constexpr Primitive kPrimitives[] = {
    {"+", Op::Add},       {"-", Op::Sub},        {"*", Op::Mul},        {"/", Op::Div},
    {"//", Op::FloorDiv}, {"%", Op::Mod},        {"**", Op::Pow},       {"&", Op::BitAnd},
    {"|", Op::BitOr},     {"^", Op::BitXor},     {"==", Op::Equal},     {"!=", Op::NotEqual},
    {"<", Op::Less},      {"<=", Op::LessEqual}, {">", Op::Less, true}, {">=", Op::LessEqual, true}};

Value join(Context& c, const Values& first, const Values& second) {
  c.spendOnCopies(first.size() + second.size());
  Values items = first;
  items.insert(items.end(), second.begin(), second.end());
  return makeList(c.b, std::move(items));
}

/// Lists, such as shapes, are equal where all their scalars are. Other values are equal only to themselves.
Array equalValues(numpy::Builder& b, const Value& left, const Value& right) {
  Array same = Array::ofBool(sameStructure(left, right));
  if (same == Array::ofBool(false)) return same;
  const Arrays first = tensorsOf(left), second = tensorsOf(right);
  for (size_t i = 0; i < first.size(); ++i)
    same = both(b, same, toCondition(b, equal(b, first[i], second[i]), "the comparison of two lists' items"));
  return same;
}

}  // namespace

Value applyOperator(Context& c, const ast::Operator& op, const Value& operand) {
  const Setting<Span> here = c.at(op.span);
  const std::string what = fmt::format("the operand of `{}`", op.text);
  if (op.text == "not") return invert(c.b, toCondition(c.b, operand, what));
  const Array& x = toTensor(c.b, operand, what);
  return op.text == "+" ? x : op.text == "~" ? invert(c.b, x) : apply(c.b, Op::Neg, x);
}

Value applyOperator(Context& c, const ast::Operator& op, const Value& left, const Value& right) {
  const Setting<Span> here = c.at(op.span);
  numpy::Builder& b = c.b;
  if (op.text == "+" && left.items() && right.items()) return join(c, *left.items(), *right.items());
  if (op.text == "*" && left.items())
    throw b.error("a list cannot be multiplied")
        .note({}, "`[x for i in range(n)]` repeats an item, and `array(list)` makes a tensor");
  const bool meetsList = (left.array() && right.items()) || (left.items() && right.array());
  if ((op.text == "==" || op.text == "!=") && !(left.array() && right.array()) && !meetsList) {
    const Array same = equalValues(b, left, right);
    return op.text == "==" ? same : invert(b, same);
  }

  const std::string what = fmt::format("each side of `{}`", op.text);
  if (op.text == "and") return both(b, toCondition(b, left, what), toCondition(b, right, what));
  if (op.text == "or") return either(b, toCondition(b, left, what), toCondition(b, right, what));
  const Array &x = toTensor(b, left, what), &y = toTensor(b, right, what);
  for (const Primitive& primitive : kPrimitives)
    if (primitive.text == op.text)
      return primitive.swapsOperands ? apply(b, primitive.op, y, x) : apply(b, primitive.op, x, y);
  return matmul(b, x, y);
}

}  // namespace kiln::frontend
