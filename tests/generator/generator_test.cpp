#include <gmock/gmock.h>

#include <cstdlib>
#include <set>

#include "compiler/autodiff/nested_gradients.h"
#include "compiler/driver/pipeline.h"
#include "compiler/frontend/frontend.h"
#include "tests/generator/campaign.h"
#include "tests/generator/checking/examine.h"
#include "tests/generator/checking/finite_differences.h"
#include "tests/generator/shrink.h"
#include "tests/generator/writing/generate.h"
#include "tests/support/shrunk_thresholds.h"

namespace kiln::generator {
namespace {

using testing::HasSubstr;

/// A program of one argument, `x: f64[N]`, with the given statements.
Program programOf(const char* statements, std::vector<std::string> results) {
  return {.arguments = {{"x", {ir::DType::F64, {ir::Size::symbol("N")}}}},
          .results = std::move(results),
          .body = statements,
          .calls = {{{"N", 17}}}};
}

TEST(RandomPrograms, AgreeInEveryConfiguration) {
  Campaign campaign(configurations(), /*shrinks=*/false);
  EXPECT_THAT(campaign.check(0, 8), testing::IsEmpty());
  EXPECT_THAT(campaign.summary(), HasSubstr("cpu-O0: 8 programs passed"));
}

TEST(RandomPrograms, AgreeWithOptimisedCode) {
  Campaign campaign(configurations(), /*shrinks=*/false);
  EXPECT_THAT(campaign.check(Campaign::kBatchSize, 30), testing::IsEmpty());
  EXPECT_THAT(campaign.summary(), HasSubstr("cpu: 30 programs passed"));
  EXPECT_THAT(campaign.summary(), HasSubstr("cpu-shrunk: 30 programs passed"));
}

TEST(RandomPrograms, KeepTheirMeaningThroughDerivativesAndPasses) {
  const Configuration interpreted[] = {configurationNamed("derivatives"), configurationNamed("passes"),
                                       configurationNamed("passes-shrunk")};
  Campaign campaign(interpreted, /*shrinks=*/false);
  for (uint64_t seed = 100; seed < 400; seed += 50) EXPECT_THAT(campaign.check(seed, 50), testing::IsEmpty());
  EXPECT_THAT(campaign.summary(), HasSubstr("passes: 300 programs passed"));
}

/// The passes that find something to do in a program, with shrunk thresholds.
std::set<std::string_view> busyPasses(const Program& program) {
  ir::Module module = frontend::loadText("random.kiln", modelText({&program, 1}));
  ir::Function& function = module.functions.front();
  std::set<std::string_view> busy;
  if (!autodiff::gradientsToKeep(function).empty()) busy.insert("nested gradients");
  int values = 0;
  const auto notePass = [&](const driver::Pass& pass) {
    if (function.graph.valueCount() > values) busy.insert(pass.name);
    values = function.graph.valueCount();
  };
  driver::runPipeline(module, {.target = {.thresholds = kShrunk}, .afterEachPass = notePass});
  return busy;
}

TEST(RandomPrograms, CoverEachKindOfPlanAtTheirLeastBudget) {
  std::set<std::string_view> wanted = {
      "sink-sequences",   "split-joins",     "lean-loops",       "repeat-loops",     "reduce-rows",
      "nested gradients", "tile-broadcasts", "distribute-loops", "replay-stretches", "sparse-gradients"};
  std::vector<Program> programs;
  for (uint64_t seed = 0; seed < 500 && !wanted.empty(); ++seed) {
    const std::set<std::string_view> busy = busyPasses(generate(seed));
    if (std::erase_if(wanted, [&](std::string_view name) { return busy.contains(name); }) > 0)
      programs.push_back(generate(seed));
  }
  EXPECT_THAT(wanted, testing::IsEmpty());
  const Configuration built[] = {configurationNamed("cpu-shrunk")};
  const Verdict verdict = examine(programs, built);
  EXPECT_FALSE(verdict.fault) << verdict.fault->detail;
}

TEST(Replays, LeavePackedMatricesWhereTheyAre) {
  Program program = programOf(R"(a = sin(x)
    m = sum(tanh((a[:, None] - b) @ w), -1) * cos(f64(arange(N)[:, None] - arange(6)))
    y = sum(grad(sum(square(m - sum(m, 0) / 9)) + sum(sin(sum(softmax(m, 0), -1))), a)))",
                              {"y"});
  constexpr ir::DType kReal = ir::DType::F64;
  program.arguments = {
      {"x", {kReal, {ir::Size::symbol("N"), 6}}}, {"b", {kReal, {6, 6}}}, {"w", {kReal, {6, 3}}}};
  const Configuration built[] = {configurationNamed("cpu-shrunk")};
  const Verdict verdict = examine({&program, 1}, built);
  EXPECT_FALSE(verdict.fault) << verdict.fault->detail;
}

TEST(RandomPrograms, AreFixedByTheirSeeds) {
  EXPECT_EQ(describe(generate(7)), describe(generate(7)));
  EXPECT_NE(generate(7).body.text(), generate(8).body.text());
}

TEST(Trial, SeesASmallErrorInOneElement) {
  const Program program = programOf("y = sin(x)", {"y"});
  const Batch batch({&program, 1});
  Answer answer = batch.trials[0].expected;
  answer.results[0].setFloat(16, answer.results[0].floatAt(16) + 1e-9);
  Counts counts;
  EXPECT_THROW(batch.trials[0].judge(answer, "", counts), Fault);
}

TEST(Trial, ExcusesWhatRoundingDecides) {
  const Program program = programOf("y = argmax(square(sin(x)) + square(cos(x)))", {"y"});
  const Batch batch({&program, 1});
  Answer answer = batch.trials[0].expected;
  answer.results[0].setInteger(0, (answer.results[0].integerAt(0) + 1) % 17);
  Counts counts;
  batch.trials[0].judge(answer, "", counts);
  EXPECT_EQ(counts.inconclusive, 1);
}

TEST(FiniteDifferences, SeeAWrongGradient) {
  const Program program = programOf("cost = sum(sin(x))\nby_x = 1.001 * cos(x)", {"cost", "by_x"});
  Counts counts;
  EXPECT_THROW(checkFiniteDifferences(Batch({&program, 1}).trials[0], counts), Fault);
}

TEST(Examine, ReportsACrashAndItsConfiguration) {
  const Configuration configurations[] = {{"sound", 1, [](const Batch&, Counts&) {}},
                                          {"crashing", 1, [](const Batch&, Counts&) { std::abort(); }}};
  const Program program = programOf("y = x", {"y"});
  const Verdict verdict = examine({&program, 1}, configurations);
  ASSERT_TRUE(verdict.fault);
  EXPECT_EQ(verdict.fault->kind, "crash");
  EXPECT_EQ(verdict.faultyConfiguration, 1);
}

TEST(Shrink, KeepsLittleButWhatIsFaulty) {
  const auto isFaulty = [](const Program& program) {
    return program.body.text().find("break if") != std::string::npos && !examine({&program, 1}, {}).fault;
  };
  uint64_t seed = 0;
  while (generate(seed).body.text().size() < 600 || !isFaulty(generate(seed))) ++seed;
  const Program small = shrink(generate(seed), isFaulty);
  EXPECT_TRUE(isFaulty(small));
  EXPECT_LT(small.body.text().size(), 100) << describe(small);
}

}  // namespace
}  // namespace kiln::generator
