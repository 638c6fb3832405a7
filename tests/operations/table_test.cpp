// Walks ops.def, and holds each part of each row to the operation's meaning.

#include <gmock/gmock.h>

#include <numeric>
#include <random>
#include <set>

#include "compiler/analysis/costs.h"
#include "compiler/autodiff/rules.h"
#include "compiler/batching/batch_operation.h"
#include "compiler/batching/row_copier.h"
#include "compiler/frontend/frontend.h"
#include "compiler/ir/axis_rules.h"
#include "compiler/ir/signature.h"
#include "compiler/schedule/lower.h"
#include "tests/operations/built_function.h"
#include "tests/passes/program.h"

namespace kiln::testing {
namespace {

using namespace ir;
using autodiff::takesOrders;
using interpreter::Literals;

struct Sample {
  std::vector<Type> operands;
  Attribute attribute;
};

Type reals(Shape shape) { return {DType::F64, std::move(shape)}; }
Type integers(Shape shape) { return {DType::I64, std::move(shape)}; }

/// Elementwise and matrix operations need no case of their own.
std::optional<Sample> sampleOf(const OpInfo& info) {
  const Type x = reals({4, 3});
  const Window rows = Window::along(x.shape, 0, 1, 2);
  const Convolution windows{{5}, {2}, {1}, {0}, {1}};
  const Type images = reals({2, 3, 5}), filters = reals({4, 3, 2}), maps = reals({2, 4, 4});
  switch (info.op) {
    case Op::Iota: return Sample{{}, IotaAxis{x.shape, 0}};
    case Op::Cast: return Sample{{x}, DType::F64};
    case Op::Select: return Sample{{{DType::Bool, x.shape}, x, x}};
    case Op::Broadcast: return Sample{{x}, Broadcasting{{4, 2, 3}, {0, 2}}};
    case Op::Transpose: return Sample{{x}, Axes{1, 0}};
    case Op::Reshape: return Sample{{x}, Shape{2, 2, 3}};
    case Op::Slice: return Sample{{x}, rows};
    case Op::Variable:
    case Op::StopGradient: return Sample{{x}};
    case Op::Concat: return Sample{{x, reals({4, 2})}, Along{1}};
    case Op::Update: return Sample{{x, reals({2, 3})}, WindowWrite{rows, Write::Set}};
    case Op::Gather: return Sample{{x, integers({6})}};
    case Op::Scatter: return Sample{{x, reals({6, 3}), integers({6})}, Write::Add};
    case Op::Reduce: return Sample{{x}, Reduction{Combiner::Sum, {1}}};
    case Op::Cumulative: return Sample{{x}, Accumulation{Combiner::Product, 1}};
    case Op::Argsort:
    case Op::Sort: return Sample{{x}};
    case Op::ArgTopK: return Sample{{x}, Selection{2}};
    case Op::Fft: return Sample{{x, x}, Transform{0, 4}};
    case Op::Rfft: return Sample{{x}, Transform{0, 4}};
    case Op::RfftAdjoint: return Sample{{x, x}, Transform{1, 5}};
    case Op::LogSumExp:
    case Op::Softmax:
    case Op::LogSoftmax:
    case Op::Norm:
    case Op::Direction: return Sample{{x}, Axes{0}};
    case Op::Conv: return Sample{{images, filters}, windows};
    case Op::ConvInputGradient: return Sample{{maps, filters}, windows};
    case Op::ConvFilterGradient: return Sample{{images, maps}, windows};
    case Op::WindowArgmax: return Sample{{images}, windows};
    default: break;
  }
  if (info.kind == OpKind::Elementwise)
    return Sample{std::vector(info.arity, info.domain == Domain::Bits ? integers(x.shape) : x)};
  if (info.axes != AxisRule::Matrices) return std::nullopt;
  const bool isTriangular = info.op == Op::SolveTriangular || info.op == Op::SolveBanded;
  Sample matrices{{}, isTriangular ? Attribute(Triangle::Lower) : Attribute()};
  for (const std::string_view axes : Signature::of(info.op).operands)
    matrices.operands.push_back(reals({2, 3 + axes[0] % 2, 3 + axes[1] % 2}));
  return matrices;
}

std::vector<Op> operationsWithSamples() {
  std::vector<Op> ops;
  for (const OpInfo& info : allOps())
    if (sampleOf(info)) ops.push_back(info.op);
  return ops;
}

void expectNear(const Literals& found, const Literals& expected) {
  ASSERT_EQ(found.size(), expected.size());
  for (size_t i = 0; i < found.size(); ++i) {
    ASSERT_EQ(found[i].type(), expected[i].type());
    EXPECT_EQ(differences(numbersIn(found[i]), numbersIn(expected[i]), 1e-12), "") << "result " << i;
  }
}

class Operation : public ::testing::TestWithParam<Op> {
 protected:
  Operation() {
    for (const Type& type : sample.operands) operands.push_back(draw(type));
    if (takesOrders(info.op)) operands[0] = literalOf(sample.operands[0], Numbers(operands[0].size(), 1));
  }

  /// Matrices have a heavy diagonal, so that they can be factored.
  Literal draw(const Type& type) {
    Numbers numbers(elementCount(type.shape).constantTerm());
    for (int64_t i = 0; i < std::ssize(numbers); ++i) {
      numbers[i] = isFloat(type.dtype) ? 0.1 + 0.8 * random() / std::minstd_rand::max() : random() % 3;
      if (info.op == Op::Arccosh) numbers[i] += 1;
      if (info.op == Op::Log1mexp) numbers[i] -= 1;
      if (info.axes != AxisRule::Matrices) continue;
      const int64_t columns = type.shape.back().constantTerm(), rows = type.shape.end()[-2].constantTerm();
      const bool isBand = Signature::of(info.op).operands.front() == "wn";
      if (i / columns % rows == (isBand ? 0 : i % columns)) numbers[i] += 4;
    }
    return literalOf(type, numbers);
  }

  Node* add(Builder& builder, const Values& arguments) const {
    return builder.addNode(info.op, arguments, sample.attribute);
  }

  BuiltFunction alone() const {
    return {operands,
            [&](Builder& builder, const Values& arguments) { return add(builder, arguments)->results; }};
  }

  /// The sum of all float results, each element with a weight of its own.
  Value* cost(Builder& builder, const Values& arguments) const {
    Value* total = builder.scalar(DType::F64, 0);
    for (Value* result : add(builder, arguments)->results) {
      if (!isFloat(result->dtype())) continue;
      const Expr flat(builder, builder.reshape(result, {elementCount(result->shape())}));
      total = builder.add(
          Op::Add, {total, sum(flat * apply(Op::Cos, {cast(positions(flat, 0), DType::F64)}), {0}).value()});
    }
    return total;
  }

  const OpInfo& info = infoOf(GetParam());
  const Sample sample = *sampleOf(info);
  std::minstd_rand random{7};
  Literals operands;
};

TEST_P(Operation, HasWorkUnlessItOnlyNamesElements) {
  const bool isFree =
      info.kind == OpKind::Source || info.kind == OpKind::View || info.kind == OpKind::Identity;
  EXPECT_EQ(analysis::typicalWork(*alone().module.functions.front().body) == 0, isFree);
}

TEST_P(Operation, GivesTheSameWhenCutAlongAnyIndex) {
  const Literals expected = alone().run(operands);
  const size_t indices = indicesOf(*alone().module.functions.front().body->nodes.back()).size();
  EXPECT_GT(indices, 0) << "it has no axis rule";
  for (size_t index = 0; index < indices; ++index) {
    const BuiltFunction inPieces(operands, [&](Builder& builder, const Values& arguments) {
      const Node& node = *add(builder, arguments);
      const batching::Split split = batching::splitsOf(node).at(index);
      batching::RowCopier first(0, 1), rest(1, split.extent - 1);
      first.copy(builder, node, split,
                 !split.inputs.empty() && split.inputs[0].isPartial() ? arguments[0] : nullptr);
      rest.copy(builder, node, split);
      Values results;
      for (Value* result : node.results) {
        const batching::Sharding& sharding = split.results.front();
        results.push_back(sharding.isRows()
                              ? builder.add(Op::Concat, {first[result], rest[result]}, Along{sharding.axis})
                              : builder.add(Op::Add, {first[result], rest[result]}));
      }
      return results;
    });
    SCOPED_TRACE(index);
    expectNear(inPieces.run(operands), expected);
  }
}

TEST_P(Operation, GivesTheSameInABatchWhicheverOperandsVary) {
  constexpr int kRows = 2;
  for (unsigned varying = 1; varying < 1U << operands.size(); ++varying) {
    const auto varies = [&](size_t i) { return (varying >> i & 1U) != 0; };
    Literals batch = operands;
    for (size_t i = 0; i < batch.size(); ++i)
      if (varies(i) && (!takesOrders(info.op) || i > 0))
        batch[i] = draw({batch[i].dtype(), withLeading(kRows, batch[i].type().shape)});
    if (takesOrders(info.op) && varies(0)) continue;

    const BuiltFunction both(batch, [&](Builder& builder, const Values& arguments) {
      std::vector<const Node*> rows;
      std::vector<batching::Batched> all;
      for (size_t i = 0; i < arguments.size(); ++i) all.push_back({arguments[i], varies(i)});
      for (int row = 0; row < kRows; ++row) {
        Values own = arguments;
        for (size_t i = 0; i < own.size(); ++i)
          if (varies(i)) own[i] = builder.add(Op::Gather, {own[i], builder.sizeValue(row)});
        rows.push_back(add(builder, own));
      }
      Values results = batching::batchOperation(builder, *rows[0], all, kRows);
      for (size_t i = 0; i < rows[0]->results.size(); ++i) {
        const Shape shape = withLeading(1, rows[0]->result(i)->shape());
        results.push_back(builder.add(
            Op::Concat,
            {builder.reshape(rows[0]->result(i), shape), builder.reshape(rows[1]->result(i), shape)},
            Along{0}));
      }
      return results;
    });
    const Literals results = both.run(batch);
    SCOPED_TRACE(varying);
    expectNear({results.begin(), results.begin() + results.size() / 2},
               {results.begin() + results.size() / 2, results.end()});
  }
}

TEST_P(Operation, HasTheDerivativeOfItsMeaningInBothModes) {
  constexpr double kStep = 1e-6;
  if (&autodiff::ruleOf(info.op) == &autodiff::kLateRule) {
    EXPECT_THAT(info.op, ::testing::AnyOf(Op::Fma, Op::GuardedFma, Op::LoweredPow, Op::Lu, Op::Sort))
        << "only passes after differentiation make these";
    return;
  }
  const BuiltFunction plain(
      operands, [&](Builder& builder, const Values& arguments) { return Values{cost(builder, arguments)}; });
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!isFloat(operands[i].dtype()) || (takesOrders(info.op) && i == 0)) continue;
    const Literal direction = draw(operands[i].type());
    const auto costAt = [&](double step) {
      Literals moved = operands;
      for (int64_t j = 0; j < direction.size(); ++j)
        moved[i].setFloat(j, operands[i].floatAt(j) + step * direction.floatAt(j));
      return plain.run(moved).front().floatAt(0);
    };
    const double expected = info.op == Op::StopGradient ? 0 : (costAt(kStep) - costAt(-kStep)) / (2 * kStep);

    BuiltFunction slopes(operands, [&](Builder& builder, const Values& arguments) {
      Value* y = cost(builder, arguments);
      const Expr v(builder, builder.constant(direction));
      const Expr gradient = v.with(builder.add(Op::Vjp, {y, builder.scalar(DType::F64, 1), arguments[i]}));
      return Values{builder.add(Op::Jvp, {y, arguments[i], v.value()}),
                    sum(gradient * v, axisRange(0, v->rank())).value()};
    });
    for (const Literal& slope : slopes.compile({.optimize = false}).run(operands))
      EXPECT_EQ(differences(numbersIn(slope), {expected}, 1e-6), "") << "operand " << i;
  }
}

TEST_P(Operation, KeepsItsMeaningThroughThePassesAndIsLoweredForEachTarget) {
  for (const Target& target : {Target::cpu(), Target::cuda()}) {
    for (const bool optimize : {false, true}) {
      BuiltFunction function = alone();
      expectNear(function.compile({.target = target, .optimize = optimize}).run(operands),
                 alone().run(operands));
      EXPECT_FALSE(schedule::lower(function.module, {target, optimize}).entries.front().body.empty());
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Table, Operation, ::testing::ValuesIn(operationsWithSamples()),
                         [](const auto& info) { return infoOf(info.param).name; });

/// Sources, control flow, effects and what only passes make have no axes to cut, and make sense only in a
/// program.
TEST(Operations, WithoutASampleAreInAProgramThatRunsAndIsLowered) {
  std::set<std::string> missing;
  for (const OpInfo& info : allOps())
    if (!sampleOf(info)) missing.insert(info.name);
  for (const Target& target : {Target::cpu(), Target::cuda()}) {
    Module module = frontend::loadText("test.kiln", R"(dim T
      export fn f(xs: f64[T, 2, 24], w: f64[24, 24]) -> (g, slope) {
        h = xs[0]
        for x in xs { if x[0, 0] > 0 { h = tanh(x + h @ w / 24) }; assert h < 9, "too large" }
        for k in [1, 2] checkpoint(every=1) { h = sin(h * k) }
        h = rfft(h)[0] * max(max_pool(xs, 2))
        return grad(sum(h), w), jvp(sum(h), w, w)
      })");
    const auto look = [&](const driver::Pass& /*pass*/) {
      forEachNode(*module.functions.front().body,
                  [&](const Node& node) { missing.erase(infoOf(node.op).name); });
    };
    driver::runPipeline(module, {.target = target, .afterEachPass = look});
    const Literals arguments = {literalOf(reals({3, 2, 24}), Numbers(144, 0.5)),
                                literalOf(reals({24, 24}), Numbers(576, 0.5))};
    const Literals results = interpreter::run(module.functions.front(), arguments, {}).results;
    const Numbers gradient = numbersIn(results.at(0));
    EXPECT_EQ(
        differences(numbersIn(results[1]), {0.5 * std::reduce(gradient.begin(), gradient.end())}, 1e-12), "");
    EXPECT_FALSE(schedule::lower(module, {target}).entries.front().body.empty());
  }
  EXPECT_THAT(missing, ::testing::IsEmpty()) << "give each a case in `sampleOf`";
}

}  // namespace
}  // namespace kiln::testing
