#include <gmock/gmock.h>

#include "codegen_templates/common/checkpoint_schedule.h"
#include "compiler/ir/walk.h"
#include "tests/loops/model.h"

namespace kiln::loops {
namespace {

using testing::ElementsAre;

constexpr std::string_view kBefore = "dead-code";
constexpr std::string_view kLast = "";

std::string program(const std::string& body) {
  return "dim T\nexport fn f(xs: f64[T, 2], a: f64[2]) -> (y, g) {\n h = a\n" + body + "\n}\n";
}

const std::string kRecurrence = program(R"(
  for t, x in range(T), xs { h = sin(flip(h, 0) * a + x) + 0.1 * cos(t) * h }
  return h, grad(sum(h), a))");

interpreter::Symbols schedule(const Model& model, int64_t steps, int64_t segment, int64_t slots) {
  interpreter::Symbols symbols = {{"T", steps}};
  for (const ir::Tape& tape : model.function().tapes) {
    if (tape.segment.empty()) continue;
    symbols[tape.segment] = segment;
    symbols[tape.slots] = std::min(slots, std::max<int64_t>(steps - 1, 0) / segment);
  }
  return symbols;
}

struct Case {
  const char* name;
  const char* body;
};

const Case kCases[] = {
    {"Collected", R"(
      for x in xs { h = sin(flip(h, 0) * a + x); collect energy = sum(h * h) }
      return energy, grad(sum(energy * arange(T)), xs))"},
    {"Break", R"(
      for t, x in range(T), xs { h = sin(h * a + x); break if t == 6; h = h * cos(h) }
      return h, grad(sum(h), xs))"},
    {"Successive", R"(
      for x in xs { h = sin(h * a + x); collect hs = h }
      for x in flip(hs, 0) { h = cos(h * x) }
      return h, grad(sum(h), a))"},
    {"Nested", R"(
      for x in xs { for z in xs { h = sin(h * z + x) } }
      return h, grad(sum(h), a))"},
    {"Branch", R"(
      if T > 2 { for x in xs { if x[0] > 0 { h = sin(h * a) } else { h = h * h + x } } }
      return h, grad(sum(h), a))"},
    {"Random", R"(
      for x in xs { h = sin(h * random_uniform([2], f64) + x) }
      return h, grad(sum(h), a))"},
    {"IndexedCarry", R"(
      for t, x in range(T), xs { h[t % 2] = sin(h[(t + 1) % 2] * x[0] + h[0]) }
      return h, grad(sum(h), a))"},
    {"TwoReaders", R"(
      for x in xs { h = sin(flip(h, 0) * a + x) }
      return grad(h[0], a), grad(h[1], a))"},
    {"Jacobian", R"(
      for x in xs { h = sin(flip(h, 0) * a + x) }
      return jacobian(h, a), hessian(sum(h), a))"},
    {"SecondOrder", R"(
      for x in xs { h = sin(flip(h, 0) * a + x) }
      g = grad(sum(h), a)
      return jvp(g, a, a), grad(sum(g * g), a))"},
};

class Schedules : public testing::TestWithParam<Case> {};

TEST_P(Schedules, LeaveResultsAlone) {
  const std::string text = program(GetParam().body);
  const Model plain(text, kBefore, false);
  for (const bool optimize : {false, true}) {
    const Model model(text, kLast, optimize);
    for (const int64_t steps : {0, 1, 5, 11}) {
      const interpreter::Outcome expected = plain.run({{"T", steps}});
      for (const auto& [segment, slots] : {std::pair(11, 0), {4, 9}, {2, 2}, {1, 3}, {3, 1}}) {
        SCOPED_TRACE(testing::Message() << optimize << " " << steps << " " << segment << " " << slots);
        expectSameResults(model.run(schedule(model, steps, segment, slots)), expected);
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Checkpoint, Schedules, testing::ValuesIn(kCases),
                         [](const auto& info) { return info.param.name; });

TEST(Checkpoint, CountsTheStepsThatThePlannerPredicts) {
  const Model model(kRecurrence, kLast);
  for (const int64_t steps : {0, 1, 2, 7, 24}) {
    for (const int64_t segment : {1, 2, 5, 24}) {
      for (const int64_t slots : {1, 2, 3, 23}) {
        EXPECT_THAT(model.run(schedule(model, steps, segment, slots)).stepCounts,
                    ElementsAre(kn::forwardSteps(steps, segment, slots)));
      }
    }
  }
}

TEST(Checkpoint, ReadersShareAWholeTape) {
  const Model model(program("for x in xs { h = sin(h * x) }\n return grad(h[0], a), jacobian(h, a)"), kLast);
  EXPECT_THAT(model.run({{"T", 9}}).stepCounts, ElementsAre(9));
}

/// Whether the function holds any tensor with a row for each step, other than its argument.
bool storesEveryStep(const Model& model) {
  bool stores = false;
  ir::forEachNode(*model.function().body, [&](const ir::Node& node) {
    for (const ir::Value* result : node.results)
      stores |= !node.regions.empty() && ir::mentions(result->type.bytes(), "T");
  });
  return stores;
}

TEST(Checkpoint, NoTapeRemains) {
  for (const char* result : {"grad(sum(h), a)", "jvp(grad(sum(h), a), a, a)", "hessian(sum(h), a)"}) {
    const std::string text =
        program("for x in xs { h = sin(flip(h, 0) * x) }\n return h, " + std::string(result));
    EXPECT_TRUE(storesEveryStep(Model(text, kBefore, false))) << result;
    EXPECT_FALSE(storesEveryStep(Model(text, kLast, false))) << result;
    EXPECT_FALSE(storesEveryStep(Model(text, kLast, true))) << result;
  }
}

TEST(Checkpoint, SnapshotsHoldOnlyWhatTheTapeNeeds) {
  const Model model(program(R"(
    total = zeros([100], f64)
    for x in xs checkpoint(slots=3) { h = sin(h * x); total += h[0] }
    return total, grad(sum(total), a))"),
                    kLast, false);
  const ir::Tape& tape = model.function().tapes.at(0);
  EXPECT_EQ(tape.stepBytes, 16);
  EXPECT_EQ(tape.snapshotBytes, 16 + 8);
  EXPECT_EQ(tape.pin.slots, 3);
}

TEST(Checkpoint, ALoopThatOnlyAccumulatesHasNoTape) {
  const Model model(program("for x in xs { h += square(a * x) }\n return h, grad(sum(h), a)"), kLast);
  ASSERT_EQ(model.function().tapes.size(), 1);
  EXPECT_EQ(model.function().tapes[0].stepBytes, 0);
  EXPECT_THAT(model.run({{"T", 9}}).stepCounts, ElementsAre(9));
}

TEST(Checkpoint, ACostlySumComesFromTheLoopOfItsGradient) {
  const Model model(program("for x in xs { h += exp(a * x) }\n return h, grad(sum(h), a)"), "dead-code");
  EXPECT_EQ(std::ranges::count(model.function().body->nodes, ir::Op::Loop, &ir::Node::op), 1);
}

TEST(Checkpoint, ABreakCountsOnlyTheStepsThatRan) {
  const Model model(program("for t in range(1000000000000) checkpoint(slots=4) { h = sin(h * a); break if t "
                            "== 0 }\n return h, grad(sum(h), a)"),
                    kLast);
  EXPECT_THAT(model.run({{"T", 0}}).stepCounts, ElementsAre(1));
}

TEST(Checkpoint, OnlyTheFirstSweepChecks) {
  const Model model(program(R"(
    for x in xs { if x[0] > 0 { assert h < 0.2, "too large"; h = h * h }; h = sin(h * x) + 0.5 }
    return h, grad(sum(h), a))"),
                    kLast, false);
  EXPECT_EQ(model.run(schedule(model, 9, 2, 2)).failure->message,
            "too large (at step 1 of the loop on line 5)");
}

}  // namespace
}  // namespace kiln::loops
