// The code that Clang and NVRTC get must follow the size of a model's source, not that of its expansion.
// tests/programs/repetition.kiln checks what such code computes.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "compiler/codegen/functions.h"
#include "compiler/driver/pipeline.h"
#include "compiler/frontend/frontend.h"
#include "compiler/schedule/lower.h"
#include "compiler/support/diagnostic.h"

namespace kiln {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

struct Printed {
  /// The model may use the const `COUNT`.
  Printed(const std::string& text, int count, const schedule::LowerOptions& options = {}) {
    ir::Module module =
        frontend::loadText("test.kiln", fmt::format("dim N\nconst COUNT = {}\n{}", count, text));
    driver::runPipeline(module, {.target = options.target, .optimize = options.optimize});
    const schedule::Program program = schedule::lower(module, options);
    codegen::TablePool tables;
    const codegen::Functions functions = printFunctions(program, "m_", codegen::Citations::Comments, tables);
    tableBytes = tables.bytes();
    for (const auto* list : {&functions.onHost, &functions.onGpu}) {
      for (const codegen::Function& function : *list) {
        ++functionCount;
        (function.body.find("runScript") == std::string::npos ? code : scripts) += function.text();
      }
    }
  }

  std::string code;
  std::string scripts;
  int functionCount = 0;
  int64_t tableBytes = 0;
};

void expectLittleMoreCodeForTwiceAsMany(const std::string& text, int count,
                                        const schedule::LowerOptions& options = {}) {
  const Printed few(text, count, options);
  const Printed many(text, 2 * count, options);
  EXPECT_THAT(few.scripts, Not(""));
  EXPECT_LT(many.code.size(), 1.5 * few.code.size());
}

std::string training(const std::string& step) {
  return R"(const WIDTHS = [8, 80, 8, 4]
    layers = [Dense(WIDTHS[i % 4], WIDTHS[(i + 1) % 4]) for i in range(COUNT)]
    export fn f(x: f32[N, 8]) -> (loss) {
      for l in layers { x = tanh(l(x)) }
      loss = mean(x * x)
      )" +
         step + "\nreturn loss }";
}

TEST(Repetition, LayersAndTheirOptimizersAreCompiledOnce) {
  expectLittleMoreCodeForTwiceAsMany(training("minimize loss with adam()"), 120);
}

TEST(Repetition, ClippingIsCompiledOnce) {
  expectLittleMoreCodeForTwiceAsMany(
      training("update params() by clip_by_norm(grad(loss, params()), 1) with momentum()"), 120);
}

TEST(Repetition, TheHostOfAGpuLaunchesLayersFromAScript) {
  expectLittleMoreCodeForTwiceAsMany(training("minimize loss with adam()"), 120, {.target = Target::cuda()});
}

TEST(Repetition, UnoptimizedLinesThatDifferInNumbersAreCompiledOnce) {
  expectLittleMoreCodeForTwiceAsMany(R"(export fn f(x: f64[N]) -> (y) {
    for i in [i for i in range(COUNT)] { if sum(x) > i { x[i] = sum(sin(x) * (i + 0.5)) } }
    return stack([x / (3 * i + 3) for i in range(COUNT)])
  })",
                                     200, {.optimize = false});
}

TEST(Repetition, KernelsThatDifferInTimersBuffersAndChecksAreOneFunction) {
  const std::string text = R"(fn scan(x, ids) {
      h = x[0]
      for i in ids { h = softmax(h * x[i]) }
      return x * h
    }
    export fn f(x: f32[N, 5000], ids: i64[N]) -> (y) {
      for i in [i for i in range(COUNT)] { x = scan(x, ids) }
      return x
    })";
  const Printed few(text, 4);
  const Printed many(text, 8);
  EXPECT_EQ(many.functionCount, few.functionCount);
  EXPECT_EQ(many.scripts, "");
}

TEST(Repetition, AnExponentStaysInTheCode) {
  const Printed powers(
      "export fn f(x: f32[N]) -> (y) { return stack([x ** (i + 0.25) for i in range(COUNT)]) }", 8,
      {.optimize = false});
  EXPECT_THAT(powers.code, HasSubstr("7.25f"));
  EXPECT_THAT(powers.code, Not(HasSubstr("f32 constant")));
}

TEST(Repetition, ASumIsNeverCutOffFromItsTotal) {
  schedule::LowerOptions options;
  options.target.thresholds.mostStatementsInFunction = 2;
  const Printed sum("export fn f(x: f32[N]) -> (y) { return sum(exp(x) * x + 1) }", 0, options);
  EXPECT_THAT(sum.scripts, HasSubstr("kBlock0"));
  EXPECT_THAT(sum.scripts, Not(HasSubstr("kBlock1")));
}

TEST(Tables, OnlyASmallConstantIsSpelledOut) {
  const std::string text = R"(const T = array([i * 1.5 for i in range(COUNT)])
    export fn f(i: i64[N]) -> (y) { return T[i] }
    export fn g(i: i64[N]) -> (y) { return sum(T[i]) })";
  const int most = Thresholds().mostSpelledElements;
  for (const Target& target : {Target::cpu(), Target::cuda()}) {
    const Printed small(text, most, {.target = target});
    EXPECT_THAT(small.code, HasSubstr("1498.5"));
    EXPECT_EQ(small.tableBytes, 0);
    const Printed large(text, most + 8, {.target = target});
    EXPECT_THAT(large.code, Not(HasSubstr("1498.5")));
    EXPECT_EQ(large.tableBytes, (most + 8) * sizeof(double));
  }
}

TEST(Derivatives, AnAbsurdOrderIsRefusedWhereItPassesTheLimit) {
  const std::string text = R"(export fn f(x: f64) -> (y) {
    y = sin(x) * exp(x * x) / (1 + x)
    for i in [i for i in range(COUNT)] { y = grad(y, x) }
    return y
  })";
  EXPECT_NO_THROW(Printed(text, 6));
  EXPECT_THAT(
      [&] { Printed(text, 50); },
      ThrowsMessage<Diagnostic>(HasSubstr("test.kiln:5:46: error: derivatives are nested too deeply")));
}

TEST(Derivatives, ALongSeriesOfFirstOrderIsNotNested) {
  ir::Module module = frontend::loadText("test.kiln", R"(export fn f(x: f64) -> (y) {
    for i in [i for i in range(12000)] { x -= grad(sin(x) * exp(x * x) / (1 + x), x) }
    return x
  })");
  EXPECT_NO_THROW(driver::runPipeline(module, {.optimize = false, .lastPass = "autodiff"}));
}

}  // namespace
}  // namespace kiln
