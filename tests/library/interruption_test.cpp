// A host can end any long call. Each call here would run for hours, or is ended at its first chance.

#include <thread>

#include "tests/library/built_model.h"

namespace kiln {
namespace {

using testing::Each;
using testing::ElementsAre;

struct Interrupter {
  int asksToIgnore = 0;
  int asks = 0;
  std::thread::id caller = std::this_thread::get_id();

  kiln_options options(int threads) {
    const auto ask = [](void* context) -> int32_t {
      auto& self = *static_cast<Interrupter*>(context);
      EXPECT_EQ(std::this_thread::get_id(), self.caller);
      return ++self.asks > self.asksToIgnore ? 1 : 0;
    };
    return {.threads = threads, .interrupt = ask, .interrupt_context = this};
  }
};

struct LongCall {
  const char* name;
  const char* body;  ///< Makes `y` from the dims T and N.
  int64_t t;
  int64_t n;

  friend void PrintTo(const LongCall& call, std::ostream* out) { *out << call.name; }
};

constexpr int64_t kEndless = 1'000'000'000'000;

constexpr LongCall kLongCalls[] = {
    {"Loop", "y = 1.0; for t in range(T) { y = cos(y) }", kEndless, 1},
    {"ShortLoopInALongOne", "y = 1.0; for t in range(T) { for i in range(N) { y = cos(y) } }", kEndless, 3},
    {"LongLoopInAShortOne", "y = 1.0; for i in range(N) { for t in range(T) { y = cos(y) } }", kEndless, 3},
    {"LoopThatMayBreak", "y = 1.0; for t in range(T) { y = cos(y); break if y > 2 }", kEndless, 1},
    {"ParallelSum", "y = 0.0; for t in range(T) { y += sin(f64(t)) }", kEndless, 1},
    {"TilesOfRows", "h = f64(arange(N)); for t in range(T) { h = cos(h) }; y = sum(h)", kEndless, 4096},
    {"ProductsInALoop", "h = eye(N); for t in range(T) { h = tanh(h @ h.T) }; y = sum(h)", kEndless, 300},
    {"Gradient",
     "a = f64(N); h = 1.0; for t in range(T) checkpoint(slots=1) { h = sin(a * h) }; y = grad(h, a)",
     10'000'000, 1},
    {"SumOverPairs", "x = cumsum(sin(f64(arange(N))), 0); y = sum(exp(-abs(x[:, None] - x)))", 1, 4'000'000},
    {"SumOfAFormula", "y = f64(sum(arange(T) % 7))", 100 * kEndless, 1},
};

class Interruption : public testing::TestWithParam<LongCall> {};

TEST_P(Interruption, EndsTheCallAndChangesNothing) {
  const auto& [name, body, t, n] = GetParam();
  const runtime::Library library = buildAndLoad(std::string(R"(
    state calls: i64
    state totals: f64[100]
    export fn f(dim T, dim N) -> (y) {
      update calls += 1
      update totals += 1
      )") + body + "\nreturn y }");
  for (const int threads : {1, 3}) {
    Interrupter interrupter;
    const Model model(library, interrupter.options(threads));
    double y = 0;
    ASSERT_EQ(model.call({t, n}, {}, {&y}), KILN_CHECK_FAILED);
    EXPECT_EQ(model.error(), "`f` was interrupted");
    EXPECT_EQ(interrupter.asks, 1);
    EXPECT_THAT(model.state<int64_t>("calls"), ElementsAre(0));
    EXPECT_THAT(model.state<double>("totals", 100), Each(0));

    interrupter.asksToIgnore = INT32_MAX;
    double expected = 0;
    ASSERT_EQ(Model(library).call({3, 300}, {}, {&expected}), KILN_OK);
    ASSERT_EQ(model.call({3, 300}, {}, {&y}), KILN_OK);
    EXPECT_EQ(y, expected);
    EXPECT_THAT(model.state<int64_t>("calls"), ElementsAre(1));
  }
}

INSTANTIATE_TEST_SUITE_P(Each, Interruption, testing::ValuesIn(kLongCalls),
                         testing::PrintToStringParamName());

TEST(Interrupt, LeavesALargeStateThatTheLoopCarries) {
  Interrupter interrupter{.asksToIgnore = 1};
  const Model model(buildAndLoad(R"(state w: f64[20000]
    export fn f(dim T) { h = w; for t in range(T) { h = cos(h) }; update w = h })"),
                    interrupter.options(2));
  EXPECT_EQ(model.call({kEndless}, {}, {}), KILN_CHECK_FAILED);
  EXPECT_EQ(interrupter.asks, 2);
  EXPECT_THAT(model.state<double>("w", 20000), Each(0));
}

TEST(Interrupt, ShowsTheOldRowsAndPutsThemBack) {
  const runtime::Library library = buildAndLoad(R"(state rows: f64[1000, 8] = 1
    export fn f(dim N, dim T) -> (y) {
      for i in range(N) { update rows[i % 5] += 1 }
      y = rows[0, 0]
      for t in range(T) { y = cos(y) }
      return y
    })");
  const auto ask = [](void* context) -> int32_t {
    EXPECT_THAT((*static_cast<const Model**>(context))->state<double>("rows", 8000), Each(1));
    return 1;
  };
  const Model* asked = nullptr;
  const Model model(library, {.interrupt = ask, .interrupt_context = static_cast<void*>(&asked)});
  asked = &model;
  double y = 0;
  for (const int64_t writes : {int64_t{12}, int64_t{5000}, kEndless, INT64_MAX}) {
    EXPECT_EQ(model.call({writes, kEndless}, {}, {&y}), KILN_CHECK_FAILED) << model.error();
    EXPECT_THAT(model.state<double>("rows", 8000), Each(1));
  }
  ASSERT_EQ(model.call({12, 0}, {}, {&y}), KILN_OK);
  EXPECT_EQ(y, 4);
  EXPECT_EQ(model.state<double>("rows", 8000)[0], 4);
}

TEST(Interrupt, EndsOneLongRoutine) {
  // Each is a matrix of one number, so the product takes little memory for its 10^13 terms.
  Interrupter interrupter;
  const Model model(buildAndLoad(R"(state calls: i64
    export fn f(one: f32, dim N, dim K) -> (y) {
      update calls += 1
      return sum(broadcast_to(one, [N, K]) @ broadcast_to(2 * one, [K, N]))
    })"),
                    interrupter.options(2));
  const float one = 1;
  float y = 0;
  EXPECT_EQ(model.call({1000, 10'000'000}, {&one}, {&y}), KILN_CHECK_FAILED);
  EXPECT_THAT(model.state<int64_t>("calls"), ElementsAre(0));
}

}  // namespace
}  // namespace kiln
