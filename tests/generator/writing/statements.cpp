#include "tests/generator/writing/statements.h"

#include "tests/generator/writing/loops.h"
#include "tests/generator/writing/motifs.h"
#include "tests/generator/writing/request.h"
#include "tests/generator/writing/rules.h"

namespace kiln::generator {
namespace {

using Kind = Variable::Kind;

constexpr int kDeepestNesting = 3;

void definition(Draft& draft, Code& block) {
  const Type type = draft.anyType();
  define(draft, block, type, expression(draft, type, draft.between(1, 3)));
}

/// Two neighbouring axes, indexed by a matrix and by something that broadcasts to it.
std::pair<Code, Shape> scatteredPart(Draft& draft, const Shape& shape, int axis) {
  const Shape part = replacing(shape, axis + 1, {});
  const Size rows = draft.sizeBeside(part);
  const Shape second = draft.percent(50) ? Shape{} : Shape{shape[axis]};
  return {Code("[$$, $]", {skippingTo(axis), indices(draft, shape[axis], {rows, shape[axis]}, 1),
                           indices(draft, shape[axis + 1], second, 1)}),
          inserting(part, axis, {rows})};
}

/// A part of a variable, as its subscript and its shape.
std::pair<Code, Shape> partOf(Draft& draft, const Shape& shape) {
  const int axis = draft.below(shape.size());
  const Size& n = shape[axis];
  const auto part = [&](const Code& subscript, const Shape& sizes) {
    return std::pair(Code("[$$]", {skippingTo(axis), subscript}), replacing(shape, axis, sizes));
  };
  if (draft.least(n) == 0) return draft.percent(50) ? part("::-1", {n}) : part("::2", {ceilDiv(n, 2)});
  const Size count = draft.sizeBeside(replacing(shape, axis, {}));
  switch (draft.below(10)) {
    case 0: return part("1:", {n - 1});
    case 1: return part(":-1", {n - 1});
    case 2: return part("::2", {ceilDiv(n, 2)});
    case 3: return part(-draft.below(2), {});
    case 4:
    case 5: return part(indices(draft, n, {count}, 1), {count});
    case 6:
      if (axis + 1 < shape.size() && draft.least(shape[axis + 1]) > 0)
        return scatteredPart(draft, shape, axis);
      [[fallthrough]];
    default: return part(indices(draft, n, {}, 1), {});
  }
}

/// Favours values that are read from the place being written, which is where working in place goes wrong.
Code replacementFor(Draft& draft, const Variable& target, const Shape& shape) {
  const Type type{target.type.dtype, shape};
  Code value = valueOf(draft, type);
  if (shape != target.type.shape && draft.percent(40)) {
    for (int attempt = 0; attempt < 8; ++attempt) {
      const auto [subscript, sizes] = partOf(draft, target.type.shape);
      if (sizes != shape) continue;
      const Code own("$$", {target.name, subscript});
      value = isFloat(type.dtype) && draft.percent(60) ? Code("($ - $)", {own, value}) : own;
      break;
    }
  }
  // Most values that loops feed back are bounded, or they would soon overflow.
  if (isFloat(type.dtype) && draft.repeats > 5 && !value.parts.empty() && draft.percent(70))
    value = Code("tanh($)", {value});
  value.type = type;
  return value;
}

void assign(Draft& draft, Code& block, const Variable& target) {
  // As the most recent variable, the target is the likeliest operand.
  draft.locals.push_back(target);
  const bool isPartial = !target.type.shape.empty() && draft.percent(40);
  const auto [subscript, shape] =
      isPartial ? partOf(draft, target.type.shape) : std::pair(Code(), target.type.shape);
  const char* operation =
      target.type.dtype == DType::Bool ? "=" : draft.among({"=", "=", "=", "+=", "+=", "-="});
  block.parts.push_back({"$$$ $ $",
                         {target.isStored() ? "update " : "", target.name, subscript, operation,
                          replacementFor(draft, target, shape)}});
  draft.locals.pop_back();
  draft.setRead(target.name, false);
}

Variable anyLocal(Draft& draft, Code& block) {
  const auto found = draft.find([](const Variable& v) { return v.kind == Kind::Local; });
  return found ? *found : defineAny(draft, block, draft.anyType());
}

void assignment(Draft& draft, Code& block) { assign(draft, block, anyLocal(draft, block)); }

void exchange(Draft& draft, Code& block) {
  const Variable a = anyLocal(draft, block);
  const auto found = draft.find(
      [&](const Variable& v) { return v.kind == Kind::Local && v.type == a.type && v.name != a.name; });
  if (!found) {
    define(draft, block, a.type, a.name);
    return assign(draft, block, a);
  }
  const Code second = draft.percent(50) ? Code(a.name) : replacementFor(draft, a, a.type.shape);
  block.parts.push_back({"$, $ = $, $", {a.name, found->name, found->name, second}});
  draft.setRead(a.name, false);
  draft.setRead(found->name, false);
}

void stateUpdate(Draft& draft, Code& block) {
  const auto found = draft.find(std::mem_fn(&Variable::isStored));
  const Variable target =
      found && draft.percent(70) ? *found : draft.addStored({draft.real, draft.constantShape()});
  if (draft.percent(30)) define(draft, block, target.type, target.name);
  assign(draft, block, target);
}

void assertion(Draft& draft, Code& block) {
  block.parts.push_back({"assert $ | $, \"$\"", {condition(draft), condition(draft), kAssertion}});
}

void branch(Draft& draft, Code& block) {
  const Variable target = anyLocal(draft, block);
  const auto arm = [&] {
    const Scope scope(draft);
    return blockAssigning(draft, {target});
  };
  block.parts.push_back(draft.percent(50)
                            ? Code("if $ {\n$\n}", {condition(draft), arm()})
                            : Code("if $ {\n$\n} else {\n$\n}", {condition(draft), arm(), arm()}));
}

/// Computes something from a variable, and then returns its cost.
Code costFrom(Draft& draft, Code& block, const Variable& x) {
  const size_t first = draft.locals.size();
  define(draft, block, x.type, Code("$ * $", {x.name, valueOf(draft, x.type)}));
  ++draft.nesting;
  addStatement(draft, block);
  --draft.nesting;
  return costOf(draft, first);
}

void derivative(Draft& draft, Code& block) {
  const Type type{draft.real, draft.anyType().shape};
  const Variable x = define(draft, block, type, expression(draft, type, draft.below(2)), Kind::Fixed);
  const Code cost = costFrom(draft, block, x);
  const Code by("$, disconnected=\"zero\"", {x.name});
  const Type matrix{draft.real, inserting(type.shape, 0, type.shape)};
  const bool isFew = draft.most(elementCount(type.shape)) * draft.repeats <= 9 && draft.fits(matrix.shape);
  const auto y = draft.find([&](const Variable& v) { return v.type == type && v.kind == Kind::Local; });
  const int kind = y ? draft.below(10) : 0;
  if (kind >= 8 && isFew) {
    define(draft, block, matrix,
           kind == 8 ? Code("hessian($, $)", {cost, by}) : Code("jacobian($, $)", {y->name, by}));
  } else if (kind >= 5) {
    define(draft, block, type,
           Code("$($, $, $, disconnected=\"zero\")",
                {draft.among({"jvp", "jvp", "vjp"}), y->name, x.name, expression(draft, type, 0)}));
  } else {
    define(draft, block, type, Code("grad($, $)", {cost, by}));
  }
}

void training(Draft& draft, Code& block) {
  if (draft.isSmooth) return derivative(draft, block);
  const std::string name = draft.newGlobalName("w");
  const Variable weights{name, {draft.real, draft.constantShape()}, Kind::Param};
  draft.program.declarations[name] = "param " + name + ": " + weights.type.str();
  draft.globals.push_back(weights);
  const Code cost = costFrom(draft, block, weights);
  block.parts.push_back({"minimize $ + sum(square($)) with $(lr=0.1)",
                         {cost, name, draft.among({"sgd", "sgd", "momentum", "rmsprop", "adam", "adamw"})}});
}

/// A step on a table that is only looked up, so that its gradient has few rows.
void lookupTraining(Draft& draft, Code& block) {
  if (draft.isSmooth) return derivative(draft, block);
  const Size rows = draft.among({5, 12, 40}), width = draft.between(1, 3);
  if (!draft.fits({rows, width})) return training(draft, block);
  const std::string name = draft.newGlobalName("table");
  draft.program.declarations[name] = "param " + name + ": " + Type{draft.real, {rows, width}}.str();
  Code terms = Code::list(" + ");
  for (int count = draft.between(1, 2); count > 0; --count) {
    const Size ids = draft.sizeBeside({width});
    terms.parts.push_back(
        {"sum(sin($[$] + $))",
         {name, indices(draft, rows, {ids}, 1), valueOf(draft, {draft.real, {ids, width}})}});
  }
  const char* optimizer = draft.among({"sgd", "sgd", "sgd", "momentum"});
  block.parts.push_back(draft.percent(70)
                            ? Code("minimize $ over $ with $(lr=0.1)", {terms, name, optimizer})
                            : Code("update [$] by clip_by_norm([grad($, $)], 0.5) with $(lr=0.1)",
                                   {name, terms, name, optimizer}));
  draft.globals.push_back({name, {draft.real, {rows, width}}, Kind::Param});
}

/// A motif is too much work for a long loop.
template <void (*motif)(Draft&, Code&)>
void seldomRepeated(Draft& draft, Code& block) {
  draft.repeats > 4 ? definition(draft, block) : motif(draft, block);
}

struct Statement {
  void (*write)(Draft&, Code& block);
  int weight;
  bool nests = false;
};

constexpr Statement kStatements[] = {{definition, 14},
                                     {assignment, 16},
                                     {exchange, 8},
                                     {stateUpdate, 7},
                                     {assertion, 2},
                                     {branch, 10, true},
                                     {loop, 22, true},
                                     {openLoop, 6, true},
                                     {functionWithRule, 3, true},
                                     {implicitRoot, 3},
                                     {derivative, 8, true},
                                     {training, 3, true},
                                     {lookupTraining, 3},
                                     {mapOfRecurrences, 6, true},
                                     {seldomRepeated<pairs>, 3},
                                     {seldomRepeated<messages>, 1},
                                     {seldomRepeated<layers>, 2},
                                     {seldomRepeated<recurrences>, 4},
                                     {seldomRepeated<fillings>, 2},
                                     {seldomRepeated<penalty>, 1}};

}  // namespace

Code valueOf(Draft& draft, const Type& type) {
  return expression(draft, type, draft.among({0, 1, 1, 1, 2, 2, 3}));
}

Code condition(Draft& draft) { return expression(draft, {DType::Bool, {}}, draft.between(1, 2)); }

Variable define(Draft& draft, Code& block, const Type& type, const Code& value, Kind kind) {
  const std::string name = draft.newName("v");
  block.parts.push_back({"$ = $", {name, value}});
  return draft.locals.emplace_back(Variable{name, type, kind});
}

Variable defineAny(Draft& draft, Code& block, const Type& type) {
  return define(draft, block, type, expression(draft, type, draft.among({0, 0, 1})));
}

Code blockAssigning(Draft& draft, const std::vector<Variable>& targets) {
  Code block = Code::list("\n");
  for (const Variable& target : targets) {
    if (draft.percent(40)) addStatement(draft, block);
    assign(draft, block, target);
  }
  if (draft.percent(40)) addStatement(draft, block);
  return block;
}

void addStatement(Draft& draft, Code& block) {
  const Statement& statement = draft.weighted(kStatements);
  const bool isTooDeep = statement.nests && draft.below(kDeepestNesting) < draft.nesting;
  isTooDeep ? addStatement(draft, block) : statement.write(draft, block);
}

Code costOf(Draft& draft, size_t first) {
  Code terms = Code::list(" + ");
  for (Variable& variable : std::span(draft.locals).subspan(first)) {
    if (variable.isRead || variable.type.dtype != draft.real) continue;
    variable.isRead = true;
    terms.parts.push_back(
        {draft.among({"sum(sin($))", "sum(sin($))", "sum(square($))", "sum($)"}), {variable.name}});
  }
  if (terms.parts.empty())
    terms.parts.push_back({"sum($)", {expression(draft, {draft.real, draft.anyShape()}, 1)}});
  return terms;
}

}  // namespace kiln::generator
