#include <fmt/core.h>

#include <cstdio>

#include "tests/tools/command_fixture.h"

namespace kiln {
namespace {

class Sample : public CommandFixture {
 protected:
  /// Copies a sample to the scratch folder, and gives the commands of its README.
  std::string commandsOf(const std::string& sample) {
    std::filesystem::copy("samples/" + sample, folder_ / "");
    const std::string readme = read("README.md");
    const std::string fence = "```sh\n";
    const size_t start = readme.find(fence) + fence.size();
    return readme.substr(start, readme.find("\n```", start) - start);
  }

  static std::string replace(std::string text, const std::string& from, const std::string& to) {
    return text.replace(text.find(from), from.size(), to);
  }

  static double numberAfter(const std::string& text, const std::string& label) {
    return std::stod(text.substr(text.find(label) + label.size()));
  }

  /// Runs the commands, and keeps the output of the last one only, as JSON.
  Outcome resultOf(const std::string& commands) {
    const size_t last = commands.rfind("\nkiln ");
    succeed(commands.substr(0, last));
    return succeed(commands.substr(last) + " --json");
  }
};

TEST_F(Sample, QuickstartForecastsFromC) {
  const std::string out = succeed(replace(commandsOf("quickstart"), "\ncc ", "\n'" KILN_C_COMPILER "' ")).out;
  EXPECT_LT(numberAfter(out, "step 200: error"), numberAfter(out, "step   0: error"));
  EXPECT_LT(numberAfter(out, "worst miss:"), 5);
}

TEST_F(Sample, KalmanFilterFindsTheNoiseLevels) {
  const Outcome fitted = resultOf(commandsOf("kalman"));
  EXPECT_NEAR(fitted.number("/results/push_noise"), 0.2, 0.03);
  EXPECT_NEAR(fitted.number("/results/sensor_noise"), 3, 0.15);
}

TEST_F(Sample, CensoredRegressionIsSampledFromC) {
  const std::string out =
      succeed(replace(commandsOf("censored_regression"), "\ncc ", "\n'" KILN_C_COMPILER "' ")).out;
  EXPECT_THAT(out, testing::HasSubstr("divergences: 0\n"));
  for (const auto& [name, truth] : {std::pair{"intercept", 1.0}, {"slope", 2.0}, {"noise", 0.8}}) {
    double median = 0, low = 0, high = 0;
    ASSERT_EQ(std::sscanf(&out.at(out.find(name)), "%*s %lf, 95%% between %lf and %lf", &median, &low, &high),
              3);
    EXPECT_NEAR(median, truth, high - low) << name;
    EXPECT_LT(high - low, 0.5) << name;
  }
}

TEST_F(Sample, SparseGaussianProcessLearnsASine) {
  const Outcome predicted = resultOf(commandsOf("sparse_gp"));
  for (int i = 0; i < 3; ++i) {
    EXPECT_NEAR(predicted.number(fmt::format("/results/centre/{}", i)), i - 1, 0.06);
    EXPECT_LT(predicted.number(fmt::format("/results/spread/{}", i)), 0.05);
  }
}

TEST_F(Sample, OdeRatesAreRecovered) {
  const Outcome fitted = resultOf(commandsOf("ode_inverse"));
  const double rates[] = {1.5, 1, 0.8, 0.6};
  for (int i = 0; i < 4; ++i) EXPECT_NEAR(fitted.number(fmt::format("/results/rates/{}", i)), rates[i], 0.1);
}

TEST_F(Sample, StiffReactionRatesAreRecoveredWithinTheirErrorBars) {
  const Outcome fitted = resultOf(commandsOf("stiff_kinetics"));
  const double rates[] = {0.04, 3e7, 1e4};
  for (int i = 0; i < 3; ++i) {
    const double error = fitted.number(fmt::format("/results/relative_errors/{}", i));
    EXPECT_THAT(error, testing::AllOf(testing::Gt(0.002), testing::Lt(0.01)));
    EXPECT_NEAR(fitted.number(fmt::format("/results/rates/{}", i)) / rates[i], 1, 4 * error);
  }
}

TEST_F(Sample, ControllerReachesItsGoalWithoutAllocating) {
  const std::string commands = replace(commandsOf("controller"), "\ncc ", "\n'" KILN_C_COMPILER "' ");
  const std::string out = succeed(commands).out;
  EXPECT_LT(numberAfter(out, "goal:"), 0.01);
  EXPECT_LT(numberAfter(out, "pole:"), 0.01);
#ifndef KILN_SANITIZERS  // Those bring an allocator of their own.
  const std::string counter = std::filesystem::absolute("tests/python/count_allocations.c");
  succeed(fmt::format("'" KILN_C_COMPILER "' -shared -fPIC '{}' -o counter.so", counter));
  // The instance, and the buffer of standard output.
  EXPECT_EQ(numberAfter(succeed("LD_PRELOAD=./counter.so ./drive").out, "allocations:"), 2);
#endif
}

TEST_F(Sample, CharacterLstmLearnsAPattern) {
  std::string text;
  while (text.size() < 2048) text += " the kiln is hot";
  write("pattern.txt", text);
  std::string commands = replace(commandsOf("char_lstm"), "/usr/share/common-licenses/GPL-3", "pattern.txt");
  EXPECT_THAT(succeed(commands).out, testing::HasSubstr("the kiln is hot the kiln"));
}

TEST_F(Sample, FashionMnistIsLearntFromDebiansFiles) {
  if (!std::filesystem::exists("/usr/share/datasets/fashion-mnist"))
    GTEST_SKIP() << "needs dataset-fashion-mnist";
  const Outcome trained = succeed(replace(commandsOf("fashion_mnist"), "--epochs 3", "--steps 60 --json"));
  EXPECT_GT(trained.number("/validation/accuracy"), 0.65);
}

}  // namespace
}  // namespace kiln
