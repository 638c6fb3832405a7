// A `Call` with a rule.

#include <gmock/gmock.h>

#include "compiler/ir/control_flow.h"
#include "compiler/ir/expr.h"
#include "tests/operations/built_function.h"
#include "tests/passes/program.h"

namespace kiln::testing {
namespace {

using namespace ir;

/// The root of `a`, and `a * b`. The body has no derivative to speak of, and the rule has the true one.
Values rootAndProduct(Builder& builder, Value* a, Value* b) {
  Builder body = builder.nested(), rule = builder.nested();
  const Expr stoppedA = apply(Op::StopGradient, {Expr(body, a)}),
             stoppedB = apply(Op::StopGradient, {Expr(body, b)});
  body.region()->results = {apply(Op::Sqrt, {stoppedA}).value(), (stoppedA * stoppedB).value()};

  const Expr root(rule, rule.addParameter(a->type));
  rule.addParameter(a->type);
  const Expr da(rule, rule.addParameter(a->type)), db(rule, rule.addParameter(b->type));
  const Expr byA = da * da.with(b);
  rule.region()->results = {(da / (2 * root)).value(), (byA + db * db.with(a)).value()};
  return Call{.body = body.region(), .rule = rule.region(), .arguments = {a, b}}.appendTo(builder)->results;
}

TEST(CallWithARule, TakesItsDerivativesFromItInBothModesAndAtAnyOrder) {
  const interpreter::Literals arguments = {Literal::ofFloat(DType::F64, 4), Literal::ofFloat(DType::F64, 3)};
  for (const bool optimize : {false, true}) {
    BuiltFunction function(arguments, [](Builder& builder, const Values& x) {
      Value* one = builder.scalar(DType::F64, 1);
      Value* y = builder.add(Op::Add, rootAndProduct(builder, x[0], x[1]));
      const Values gradient = builder.addNode(Op::Vjp, {y, one, x[0], x[1]})->results;
      Value* slope = builder.add(Op::Jvp, {y, x[0], one});
      return Values{y,
                    gradient[0],
                    gradient[1],
                    slope,
                    builder.add(Op::Vjp, {gradient[0], one, x[0]}),
                    builder.add(Op::Jvp, {slope, x[0], one}),
                    builder.add(Op::Vjp, {slope, one, x[1]})};
    });
    Numbers found;
    for (const Literal& result : function.compile({.optimize = optimize}).run(arguments))
      found.push_back(result.floatAt(0));
    EXPECT_THAT(found, ::testing::ElementsAre(14, 3.25, 4, 3.25, -1. / 32, -1. / 32, 1));
  }
}

TEST(CallWithARule, IsDifferentiatedByItInsideALoop) {
  const interpreter::Literals arguments = {Literal::ofFloat(DType::F64, 16)};
  BuiltFunction function(arguments, [](Builder& builder, const Values& x) {
    LoopBuilder twice(builder, 2);
    Value* current = twice.addCarry(x[0]);
    twice.loop().carries[0].next = rootAndProduct(twice.body(), current, current).front();
    Value* y = twice.finish().carries[0].final;
    Value* one = builder.scalar(DType::F64, 1);
    return Values{builder.add(Op::Vjp, {y, one, x[0]}), builder.add(Op::Jvp, {y, x[0], one})};
  });
  for (const Literal& slope : function.compile().run(arguments)) EXPECT_EQ(slope.floatAt(0), 1. / 32);
}

}  // namespace
}  // namespace kiln::testing
