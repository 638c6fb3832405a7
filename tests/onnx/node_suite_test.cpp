// ONNX's own tests of single operators, from Debian's libonnx-testdata.

#include <cstdlib>
#include <filesystem>
#include <set>

#include "compiler/onnx/operators/table.h"
#include "compiler/onnx/reader.h"
#include "tests/onnx/runner.h"
#include "tests/onnx/serialized.h"
#include "tests/support/file_contents.h"

namespace kiln::onnx {
namespace {

namespace fs = std::filesystem;

/// docs/onnx.md gives this count.
constexpr int kPassingCases = 839;

Literals readCaseTensors(const fs::path& folder, const std::string& role) {
  Literals tensors;
  const auto path = [&] {
    return folder / "test_data_set_0" / fmt::format("{}_{}.pb", role, tensors.size());
  };
  while (fs::exists(path())) tensors.push_back(readTensorFile(path()).contents.value());
  return tensors;
}

std::string spellElements(const ir::Literal& literal) {
  std::string text;
  for (int64_t i = 0; i < literal.size(); ++i)
    text += (isFloat(literal.dtype()) ? fmt::format("{}", literal.floatAt(i))
                                      : std::to_string(literal.integerAt(i))) +
            ",";
  return text;
}

/// Some answers are NumPy's random numbers, though ONNX leaves the generator open. One of ONNX 1.12 was
/// computed with an `epsilon` that its model lacks. Those cases check only a type, and do not count as
/// passing.
bool hasSoundAnswer(const fs::path& folder) {
  const std::string name = folder.filename();
  if (name == "test_adam_multiple")
    return readModel(folder / "model.onnx").graph.nodes.front().attributes.contains("epsilon");
  return !name.starts_with("test_bernoulli") &&
         (!name.starts_with("test_training_dropout") || name.find("zero_ratio") != std::string::npos);
}

/// The cases of CastLike for bfloat16 in ONNX 1.12 give an argument that their models do not take.
bool hasDeclaredRank(const Input& input, const ir::Literal& argument) {
  return !input.shape || input.shape->size() == argument.shape().size();
}

/// Whether the case compiles, in which case its results must be right. Short inputs are fixed, from the last,
/// only for as long as the model is refused.
bool passes(const fs::path& folder, Runner run) {
  constexpr int64_t kMaxFixedElements = 16;
  const ModelSource source{folder / "model.onnx"};
  const std::vector<Input> inputs = readModel(source.path).graph.inputs;
  if (std::ranges::any_of(inputs, [](const Input& input) { return !input.unsupported.empty(); })) {
    EXPECT_THAT(refusalOf(source), testing::HasSubstr("and Kiln has only tensors of")) << folder;
    return false;
  }
  Literals arguments = readCaseTensors(folder, "input");
  if (!std::ranges::equal(inputs, arguments, hasDeclaredRank)) return false;
  CompileOptions options;
  for (int last = std::ssize(inputs) - 1;; --last) {
    try {
      const Literals results = run(source, options, arguments);
      const Literals wanted = readCaseTensors(folder, "output");
      if (hasSoundAnswer(folder)) {
        EXPECT_TRUE(areClose(results, wanted)) << folder;
        return true;
      }
      EXPECT_EQ(results.front().type(), wanted.front().type()) << folder;
      return false;
    } catch (const Diagnostic&) {
      if (last < 0) return false;
    } catch (const std::exception& error) {
      ADD_FAILURE() << folder << ": " << error.what();
      return false;
    }
    if (arguments[last].size() > kMaxFixedElements) continue;
    options.defines[inputs[last].name] = spellElements(arguments[last]);
    arguments.erase(arguments.begin() + last);
  }
}

class NodeSuite : public testing::Test {
 protected:
  void SetUp() override {
    if (!fs::exists(folder_)) GTEST_SKIP() << "`tools/setup test` installs ONNX's test data";
  }

  /// Takes every `stride`th case, and prints those that are refused.
  int countPassing(const std::string& suite, Runner run, int stride = 1) const {
    int passing = 0, place = 0;
    for (const fs::path& folder : std::set<fs::path>(fs::directory_iterator(folder_ / suite), {})) {
      if (place++ % stride != 0) continue;
      const bool passed = passes(folder, run);
      passing += passed;
      if (!passed) fmt::print("refused: {}\n", folder.filename().string());
    }
    fmt::print("{} pass\n", passing);
    return passing;
  }

  /// The variable names the cases of another release.
  const char* chosen_ = std::getenv("KILN_ONNX_TEST_DATA");
  fs::path folder_ = chosen_ ? chosen_ : KILN_ONNX_TEST_DATA;
};

TEST_F(NodeSuite, EachCaseIsRightOrRefused) {
  EXPECT_GE(countPassing("node", runInterpreted), kPassingCases);
}

TEST_F(NodeSuite, PyTorchsOldExportsAreRightOrRefused) {
  EXPECT_GE(
      countPassing("pytorch-converted", runInterpreted) + countPassing("pytorch-operator", runInterpreted),
      90);
}

TEST_F(NodeSuite, ASampleIsRightWhenCompiled) { EXPECT_GE(countPassing("node", runCompiled, 23), 25); }

// It takes minutes; docs/onnx.md says how to run it.
TEST_F(NodeSuite, DISABLED_EachCaseIsRightWhenCompiled) {
  EXPECT_GE(countPassing("node", runCompiled), kPassingCases);
}

TEST(OperatorTable, IsDocumented) {
  const std::string page = readContents("docs/onnx.md");
  for (const std::string_view name : operatorNames())
    EXPECT_NE(page.find(fmt::format("`{}`", name.substr(name.rfind('.') + 1))), std::string::npos) << name;
}

}  // namespace
}  // namespace kiln::onnx
