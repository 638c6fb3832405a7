#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "compiler/frontend/frontend.h"
#include "compiler/support/diagnostic.h"
#include "tests/cuda/needs_nvrtc.h"
#include "tests/programs/models.h"

namespace kiln::programs {
namespace {

using testing::ContainsRegex;

constexpr const char* kFolder = KILN_PROGRAMS_FOLDER;

bool agree(long double found, long double wanted, double tolerance) {
  if (!std::isfinite(wanted)) return found == wanted || (std::isnan(found) && std::isnan(wanted));
  return std::abs(found - wanted) <= tolerance * (wanted == 0 ? 0.1 : std::abs(wanted));
}

void expectNumbers(const Numbers& found, const Numbers& wanted) {
  if (!wanted.elements.empty()) {
    ASSERT_EQ(found.shape, wanted.shape);
  }
  ASSERT_EQ(found.elements.size(), wanted.elements.size());
  for (size_t i = 0; i < wanted.elements.size(); ++i)
    ASSERT_TRUE(agree(found.elements[i], wanted.elements[i], found.tolerance))
        << "element " << i << " of " << testing::PrintToString(found.elements);
}

void expectFailure(const ProgramFile& program, const Outcome& outcome, const std::string& pattern) {
  ASSERT_TRUE(outcome.failure) << "the call succeeded";
  EXPECT_THAT(*outcome.failure, ContainsRegex(pattern));
  const auto isCited = [&](int line) {
    return outcome.failure->find(fmt::format(".kiln:{}:", line)) != std::string::npos;
  };
  EXPECT_TRUE(std::any_of(program.failingLines.begin(), program.failingLines.end(), isCited))
      << *outcome.failure;
}

void expectOutcome(const ProgramFile& program, const Expectation& expectation, const Outcome& outcome) {
  if (expectation.failure) return expectFailure(program, outcome, *expectation.failure);
  ASSERT_FALSE(outcome.failure) << *outcome.failure;
  for (const auto& [name, text] : expectation.results) {
    SCOPED_TRACE(fmt::format("{}={}", name, text));
    expectNumbers(outcome.results.at(name), readNumbers(text));
  }
}

class Program : public testing::TestWithParam<std::string> {
 protected:
  static void run(decltype(&interpret) open, bool optimize) {
    const ProgramFile program(fmt::format("{}/{}.kiln", kFolder, GetParam()));
    ASSERT_FALSE(program.expectations.empty());
    std::unique_ptr<Model> model;
    for (const Expectation& expectation : program.expectations) {
      if (expectation.nativeOnly && (open != build || !optimize)) continue;
      if (!model) model = open(program, optimize);  // A file of only native cases is built just once.
      const testing::ScopedTrace trace(program.path.c_str(), expectation.line, expectation.entry);
      expectOutcome(program, expectation, model->call(expectation.entry, expectation.arguments));
    }
  }
};

TEST_P(Program, Interpreted) { run(interpret, true); }
TEST_P(Program, InterpretedUnoptimized) { run(interpret, false); }
TEST_P(Program, Built) { run(build, true); }
TEST_P(Program, BuiltUnoptimized) { run(build, false); }
TEST_P(Program, BuiltWithShrunkThresholds) { run(buildShrunk, true); }

TEST_P(Program, BuiltForGpus) {
  skipWithoutNvrtc();
  if (!IsSkipped()) run(buildForGpus, true);
}

class Errors : public testing::TestWithParam<std::string> {};

TEST_P(Errors, AreLocatedAndExplained) {
  const std::string path = fmt::format("{}/errors/{}.kiln", kFolder, GetParam());
  const std::vector<RefusedProgram> programs = readRefusedPrograms(path);
  ASSERT_FALSE(programs.empty());
  for (const RefusedProgram& program : programs) {
    std::string said = "nothing: the program was accepted";
    try {
      frontend::loadText(path, program.text);
    } catch (const Diagnostic& error) {
      said = error.what();
    }
    for (const RefusedProgram::Message& message : program.messages)
      EXPECT_THAT(said, ContainsRegex(fmt::format("kiln:{}:[0-9]+: {}: .*{}", message.line, message.severity,
                                                  message.pattern)));
  }
}

std::string nameOfFile(const testing::TestParamInfo<std::string>& info) { return info.param; }

INSTANTIATE_TEST_SUITE_P(, Program, testing::ValuesIn(programsIn(kFolder)), nameOfFile);
INSTANTIATE_TEST_SUITE_P(, Errors, testing::ValuesIn(programsIn(std::string(kFolder) + "/errors")),
                         nameOfFile);

}  // namespace
}  // namespace kiln::programs
