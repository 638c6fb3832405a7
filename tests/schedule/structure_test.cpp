// What scheduling should make of a program: few kernels, and few buffers.

#include <gmock/gmock.h>

#include "compiler/codegen/kernels.h"
#include "compiler/driver/pipeline.h"
#include "compiler/frontend/frontend.h"
#include "compiler/passes/form_branches.h"
#include "compiler/schedule/lower.h"

namespace kiln {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

/// Scheduled as written, without the passes that would tile it.
class Scheduled {
 public:
  explicit Scheduled(const std::string& text)
      : module_(frontend::loadText("test.kiln", "dim N, T\n" + text)) {
    driver::runPipeline(module_, {.lastPass = "contract"});
    passes::formBranches(module_.functions.front(), Target::cpu());
    program_ = schedule::lower(module_, {});
  }

  int kernelCount() const { return program_.entries[0].layout.profileSites.size(); }
  std::string code() const {
    codegen::TablePool tables;
    return codegen::printKernels(program_, "m_", tables, 1).at(0);
  }

  std::vector<std::string> buffers() const {
    std::vector<std::string> types;
    for (const auto& buffer : program_.entries[0].layout.workspace.buffers)
      types.push_back(buffer.type.str());
    return types;
  }

 private:
  ir::Module module_;
  schedule::Program program_;
};

TEST(Fusion, AValueItsGradientAndTheirSumAreOnePass) {
  const Scheduled f("export fn f(x: f32[N]) -> (c, g) { c = sum(tanh(x) * x); return c, grad(c, x) }");
  EXPECT_EQ(f.kernelCount(), 1);
  EXPECT_THAT(f.buffers(), IsEmpty());
}

TEST(Fusion, DisjointSlicesOfAValueAreNotStored) {
  EXPECT_THAT(
      Scheduled("export fn f(x: f32[N, 64]) -> (y) { a, b = split(exp(x), 2, 1); return a * b }").buffers(),
      IsEmpty());
}

TEST(Fusion, OverlappingSlicesOfAValueAreComputedOnce) {
  EXPECT_THAT(Scheduled("export fn f(x: f32[N]) -> (y) { e = exp(x); return e[1:] - e[:-1] }").buffers(),
              ElementsAre("f32[N]"));
}

TEST(Fusion, AnUnoptimizedProductOnAGpuTakesNoEpilogue) {
  ir::Module module =
      frontend::loadText("test.kiln", "export fn f(x: f32[20, 20]) -> (y) { return tanh(x @ x) }");
  driver::runPipeline(module, {.target = Target::cuda(), .optimize = false});
  const schedule::Program program = schedule::lower(module, {.target = Target::cuda(), .optimize = false});
  EXPECT_EQ(program.entries[0].layout.profileSites.size(), 2);
}

TEST(Fusion, AConvolutionRunsWhatFollowsItOverItsResult) {
  const Scheduled f(R"(export fn f(x: f32[N, 8, T, 20], w: f32[8, 8, 1, 1], b: f32[8, 1, 1]) -> (y, sums) {
    y = relu(conv(gelu(conv(x, w) + b), w) + b + x)
    return y, sum(y, [2, 3])
  })");
  EXPECT_EQ(f.kernelCount(), 2);
  EXPECT_THAT(f.code(), HasSubstr("convThen"));
}

TEST(Fusion, ABatchNormIsAnEpilogueOnceItsScalesAreKnown) {
  const Scheduled f(R"(export fn f(x: f32[N, 8, 20], w: f32[8, 8, 1], variance: f32[8]) -> (y) {
    return relu(conv(x, w) / sqrt(variance + 1e-5)[:, None])
  })");
  EXPECT_EQ(f.kernelCount(), 1);
  EXPECT_THAT(f.code(), HasSubstr("convThen"));
}

TEST(Fusion, ASumOverImagesIsNoEpilogue) {
  const Scheduled f(
      "export fn f(x: f32[N, 8, 20], w: f32[8, 8, 1]) -> (y) { return sum(conv(x, w), [0, 2]) }");
  EXPECT_THAT(f.code(), Not(HasSubstr("convThen")));
}

TEST(Fusion, MaximaAreFoundWithoutTheirPlacesUnlessAGradientNeedsThose) {
  const std::string start = "export fn f(x: f32[N, 8, 20]) -> (y) { y = max_pool(x, 3, stride=2)\n";
  EXPECT_THAT(Scheduled(start + "return y }").buffers(), IsEmpty());
  EXPECT_THAT(Scheduled(start + "return grad(sum(y * y), x) }").code(), Not(HasSubstr("windowMax")));
}

TEST(ThinRows, HaveAVersionUnlessTheirDimCountsWideRows) {
  const auto codeFor = [](const std::string& term) {
    return Scheduled(
               "export fn f(xs: f32[4, N, T], w: f32[N, T, 64]) -> (y) {\n"
               "  y = zeros([N, T], f32)\n"
               "  for x in xs { y = softmax(x + " +
               term + ") }\n  return y\n}")
        .code();
  };
  EXPECT_THAT(codeFor("y"), HasSubstr("T <= 8"));
  EXPECT_THAT(codeFor("sum(tanh(w * y[:, :, None]), 2)"), Not(HasSubstr("T <= 8")));
}

TEST(Storage, PartsAreMadeInsideTheirConcatenation) {
  const Scheduled f("export fn f(x: f32[N]) -> (y) { return concatenate([exp(x), sin(x)]) }");
  EXPECT_EQ(f.kernelCount(), 1);
  EXPECT_THAT(f.buffers(), IsEmpty());
}

TEST(Storage, AnIndexedCarryIsWrittenInPlace) {
  const Scheduled f(R"(export fn f(ids: i64[T], dim N) -> (h) {
    h = ones([N], f32)
    for i in ids { if i > 2 { h[i] = h[i - 1] * 2 } }
    return h
  })");
  EXPECT_THAT(f.buffers(), IsEmpty());
}

TEST(Storage, StateIsWrittenInPlaceOnlyAfterTheLastCheck) {
  const std::string start = "state s: f32[4096]\nexport fn f(x: f32[4096]) {\n";
  EXPECT_THAT(Scheduled(start + "assert x > 0, \"no\"; update s = s * x }").buffers(), IsEmpty());
  EXPECT_THAT(Scheduled(start + "update s = s * x; assert s > 0, \"no\" }").buffers(),
              ElementsAre("f32[4096]"));
}

TEST(Storage, ASmallLoopIsOneKernelWithNoWorkspace) {
  const Scheduled f(R"(export fn f(xs: f64[T, 6]) -> (h) {
    h = eye(6)
    for x in xs { h = tanh(h.T * x) + sum(h, 0) }
    return h
  })");
  EXPECT_EQ(f.kernelCount(), 1);
  EXPECT_THAT(f.buffers(), IsEmpty());
}

TEST(Loops, ASmallReductionKeepsALoopOnceItsCodeIsLong) {
  const auto code = [](const std::string& order) {
    return Scheduled("export fn f(a: f64[" + order + "]) -> (b) { return logsumexp(a, axis=0) }").code();
  };
  EXPECT_THAT(code("4, 4"), Not(HasSubstr("KN_ROLLED")));
  EXPECT_THAT(code("16, 16"), AllOf(HasSubstr("KN_ROLLED"), HasSubstr("Vec<f64, 16>")));
}

TEST(Printer, KernelsThatDifferOnlyInNamesAreOneFunction) {
  const Scheduled f("export fn f(x: f32[N], y: f32[T]) -> (a, b) { a = exp(x); b = exp(y); return a, b }");
  EXPECT_EQ(f.kernelCount(), 2);
  EXPECT_THAT(f.code(), HasSubstr("m_kernel_1_a("));
  EXPECT_THAT(f.code(), Not(HasSubstr("_b(")));
}

TEST(Printer, VariablesHaveTheUsersNamesWhereCppAllows) {
  const Scheduled f(R"(export fn f(signal: f32[N], double: f32[N]) -> (y, g) {
    fma = tanh(signal) * double
    y = sum(fma * fma)
    return y, grad(y + sum(fma * signal), signal)
  })");
  EXPECT_THAT(f.code(), HasSubstr("__restrict signal,"));
  EXPECT_THAT(f.code(), HasSubstr("__restrict double_1,"));
  EXPECT_THAT(f.code(), HasSubstr(" d_fma = "));
  EXPECT_THAT(f.code(), HasSubstr("kn::fma"));
  EXPECT_THAT(f.code(), HasSubstr("// test.kiln:3: fma = tanh(signal) * double\n"));
  EXPECT_THAT(f.code(), HasSubstr("// test.kiln:3: fma = tanh(signal) * double  (derivative)\n"));
}

TEST(Printer, SourceTextCannotExtendItsComment) {
  EXPECT_THAT(Scheduled("export fn f(x: f32[N]) -> (y) { return exp(x) } # C:\\").code(),
              Not(HasSubstr("\\")));
}

}  // namespace
}  // namespace kiln
