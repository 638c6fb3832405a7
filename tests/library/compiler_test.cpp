#include <unistd.h>

#include <thread>

#include "runtime/include/kiln/exception.h"
#include "tests/library/built_model.h"
#include "tests/library/system_call_filter.h"
#include "tests/support/file_contents.h"

namespace kiln {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr const char* kSum = "dim N\nconst k = 1\nexport fn f(x: f64[N]) -> (y) { return k * sum(x) }";

double sumOfOnes(const runtime::Library& library, int64_t count) {
  const std::vector<double> ones(count, 1);
  double sum = 0;
  Model(library, {.threads = 4}).call({count}, {ones.data()}, {&sum});
  return sum;
}

void buildAndRunWithout(Forbid what) {
  setenv("PATH", "", 1);
  const bool cannotFork = forbid(what) && fork() < 0 && errno == ENOMEM;
  _exit(cannotFork && sumOfOnes(buildAndLoad(kSum), 1'000'000) == 1e6 ? 0 : 1);
}

TEST(CompilerDeathTest, NeedsNoProcess) {
  EXPECT_EXIT(buildAndRunWithout(Forbid::Processes), testing::ExitedWithCode(0), "");
}

TEST(CompilerDeathTest, NeedsNoThread) {
  EXPECT_EXIT(buildAndRunWithout(Forbid::ProcessesAndThreads), testing::ExitedWithCode(0), "");
}

TEST(Compiler, BuildsFiftyModelsFromTwoThreadsAfterAFailure) {
  const auto buildFrom = [](int first) {
    EXPECT_THROW(buildAndLoad("export fn f() -> (y) { return missing }"), Diagnostic);
    for (int k = first; k < first + 25; ++k) {
      const Model model(buildAndLoad("const k = 0\nexport fn f(x: i64) -> (y) { return k * x }",
                                     {.defines = {{"k", std::to_string(k)}}}));
      const int64_t x = 3;
      int64_t y = 0;
      EXPECT_EQ(model.call({}, {&x}, {&y}), KILN_OK);
      EXPECT_EQ(y, 3 * k);
    }
  };
  const std::jthread other(buildFrom, 25);
  buildFrom(0);
}

TEST(Compiler, MakesTheSameSmallLibraryEachTime) {
  const std::string first = readContents(build(kSum, ScratchFolder() / "libm.so"));
#ifndef KILN_SANITIZERS  // Their checks are most of the code.
  EXPECT_LT(first.size(), 200'000);
#endif
  EXPECT_TRUE(first == readContents(build(kSum, ScratchFolder() / "libm.so")));
}

TEST(Compiler, AFailedBuildLeavesTheOldFiles) {
  const ScratchFolder folder;
  writeContents(folder / "libm.so", "old");
  std::filesystem::create_directory(folder / "m.h");
  EXPECT_THROW(build(kSum, folder / "libm.so"), Exception);
  EXPECT_EQ(readContents(folder / "libm.so"), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder / ""), {}), 2);
}

TEST(Compiler, NamesALibraryAfterAnyFile) {
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"librnn.so.2", "rnn", "rnn.h"},
      {"my σ\"net.so", "my____net", "my σ\"net.h"},
      {"lib3d.so", "model_3d", "3d.h"},
      {"libkiln.so", "model_kiln", "kiln.h"}};
  const ScratchFolder folder;
  CompiledModel model({"model.kiln", "export fn f() {}"});
  for (const auto& [file, name, header] : cases) {
    model.writeLibrary(folder / file);
    EXPECT_STREQ(runtime::Library(folder / file).descriptor().name, name);
    EXPECT_TRUE(std::filesystem::exists(folder / header)) << header;
  }
  EXPECT_THROW(model.writeLibrary(folder / "libm.so", {.name = "two words"}), OptionError);
}

TEST(Compiler, ListsSignaturesAndOnlyRealFiles) {
  const CheckedModel model =
      check({"model.kiln",
             "export fn f(x: f32, dim T, on: bool = true, lr: f32 = 1e-3) -> (y) { return full([T], x) }"});
  EXPECT_THAT(model.signatures,
              testing::ElementsAre("f(x: f32, dim T, on: bool = true, lr: f32 = 0.001) -> (y: f32[T])"));
  EXPECT_THAT(model.files, testing::ElementsAre("model.kiln"));
}

TEST(Compiler, ShowsItsWork) {
  const ModelSource source = {"model.kiln",
                              "dim N\nexport fn f(x: f64[N]) -> (g) { return grad(sum(sin(x)), x) }\n"
                              "export fn h(x: f64[N]) -> (y) { return x * 1234.5 }"};
  EXPECT_THAT(inspect(source, {}, {.afterPass = "frontend"}), Not(HasSubstr("cos")));
  EXPECT_THAT(inspect(source, {}, {.afterPass = "autodiff"}), HasSubstr("cos"));
  EXPECT_THROW(inspect(source, {}, {.afterPass = "absent"}), OptionError);
  const CompiledModel model(source);
  const std::string wanted = model.descriptor().entries[1].kernels[0].name;
  const std::string other = model.descriptor().entries[0].kernels[0].name;
  for (const Form form : {Form::Cpp, Form::Llvm, Form::Assembly}) {
    EXPECT_THAT(inspect(source, {}, {.form = form, .kernel = wanted}),
                testing::AllOf(HasSubstr(wanted), Not(HasSubstr(other))));
  }
  EXPECT_THROW(inspect(source, {}, {.form = Form::Cpp, .kernel = "absent"}), OptionError);
}

}  // namespace
}  // namespace kiln
