// Each program in models/ is built, and compared with the interpreter at sizes that leave partial vectors and
// tiles, and that are large enough for threads.

#include <filesystem>

#include "tests/cuda/needs_nvrtc.h"
#include "tests/cuda/standin_options.h"
#include "tests/library/built_model.h"
#include "tests/passes/program.h"
#include "tests/support/fenced_allocator.h"
#include "tests/support/file_contents.h"

namespace kiln {
namespace {

const std::filesystem::path kFolder = "tests/schedule/models";

std::vector<std::string> modelNames() {
  std::vector<std::string> names;
  for (const auto& file : std::filesystem::directory_iterator(kFolder)) names.push_back(file.path().stem());
  return names;
}

interpreter::Literals callBuilt(const Model& model, int64_t size, const interpreter::Literals& arguments,
                                const interpreter::Literals& like) {
  std::vector<const void*> inputs;
  for (const ir::Literal& argument : arguments) inputs.push_back(argument.bytes().data());
  interpreter::Literals results;
  std::vector<void*> outputs;
  for (const ir::Literal& result : like) {
    outputs.push_back(results.emplace_back(result.dtype(), result.shape()).mutableBytes().data());
  }
  EXPECT_EQ(
      model.functions().call(model.handle, model.descriptor().entries, &size, inputs.data(), outputs.data()),
      KILN_OK)
      << model.error();
  return results;
}

void expectInterpretedResults(const std::string& name, const CompileOptions& options) {
  const std::string text = readContents(kFolder / (name + ".kiln"));
  const runtime::Library library = buildAndLoad(text, options);
  const Model alone(library, {.threads = 1, .allocator = kFencedAllocator});
  const Model shared(library, {.threads = 3, .allocator = kFencedAllocator});
  for (const int64_t size : {3, 16, 37, 211}) {
    testing::Program reference(text, size);
    const interpreter::Literals arguments = reference.compile({.optimize = false}).randomArguments();
    const interpreter::Literals expected =
        interpreter::run(reference.function(), arguments, {{"N", size}}).results;
    const interpreter::Literals found = callBuilt(alone, size, arguments, expected);
    ASSERT_FALSE(expected.empty());
    for (size_t i = 0; i < expected.size(); ++i) {
      const double tolerance = expected[i].dtype() == ir::DType::F32 ? 1e-4 : 1e-9;
      const std::string faults =
          testing::differences(testing::numbersIn(found[i]), testing::numbersIn(expected[i]), tolerance);
      EXPECT_EQ(faults.substr(0, 200), "") << reference.function().results[i].name << " at N = " << size;
    }
    if (options.target == "cuda") continue;
    EXPECT_TRUE(callBuilt(shared, size, arguments, expected) == found)
        << "threads changed bits at N = " << size;
  }
}

class Compiled : public ::testing::TestWithParam<std::string> {};

TEST_P(Compiled, MatchesTheInterpreter) { expectInterpretedResults(GetParam(), {}); }

TEST_P(Compiled, MatchesOnGpus) {
  skipWithoutNvrtc();
  if (!IsSkipped()) expectInterpretedResults(GetParam(), forStandIn());
}

#ifdef __x86_64__
TEST_P(Compiled, MatchesWithNarrowVectors) { expectInterpretedResults(GetParam(), {.cpu = "x86-64-v2"}); }

TEST_P(Compiled, MatchesWithAvx2) {
  if (!__builtin_cpu_supports("avx2")) GTEST_SKIP() << "this processor has no AVX2";
  expectInterpretedResults(GetParam(), {.cpu = "x86-64-v3"});
}
#endif

INSTANTIATE_TEST_SUITE_P(Schedule, Compiled, ::testing::ValuesIn(modelNames()),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace kiln
