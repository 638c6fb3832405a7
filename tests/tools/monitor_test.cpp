// The best save, early stopping and --after-validation.

#include <fmt/core.h>

#include "runtime/files/tensor_file.h"
#include "tests/tools/command_fixture.h"

namespace kiln {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// After step n, the validation's loss is `curve[n - 1]`. `spent` adds up the rates.
constexpr const char* kScripted = R"(
dim B, N
state step: i64
param spent: f64
plateau = ReduceOnPlateau(factor=0.5, patience=0)
export fn train(x: f32[B], peak: f64 = 1) -> (loss: f64, lr) {
  lr = plateau(warm_up(peak, step, 2))
  update spent += lr
  update step += 1
  return spent, lr
}
export fn evaluate(curve: f64[N]) -> (loss: f64, gain: f64) { return curve[step - 1], -curve[step - 1] }
export fn adapt(val_loss: f32) -> (seen) {
  plateau.observe(val_loss)
  return val_loss
}
)";

class Monitored : public CommandFixture {
 protected:
  Monitored() {
    write("scripted.kiln", kScripted);
    succeed("kiln build scripted.kiln -O0");
  }

  static std::string train(const std::string& curve, const std::string& options) {
    return fmt::format(
        "kiln train libscripted.so train x=[0,0] --validate evaluate --validate-on curve={} {}", curve,
        options);
  }

  double stepIn(const std::string& file) {
    return runtime::openArchive(folder_ / file).open("step").read(runtime::DType::I64).toDouble(0);
  }
};

TEST_F(Monitored, TheBestIsKeptAndPatienceEndsTheRun) {
  const std::string curve = "[5,3,4,2.9,2.9,nan,-inf,1,1]";
  const std::string options = "--epochs 9 --save-best best --save-weights last ";
  const Outcome early = succeed(train(curve, options + "--patience 3 --json"));
  EXPECT_EQ(early.json("/stop_reason"), R"("patience")");
  EXPECT_EQ(early.json("/finished"), "true");
  EXPECT_EQ(early.json("/best"), R"({"epoch":4,"metric":"loss","step":4,"value":2.9})");
  EXPECT_EQ(stepIn("best"), 4);
  EXPECT_EQ(stepIn("last"), 7);

  // A gain that is too small for the patience is still the best.
  EXPECT_THAT(succeed(train(curve, options + "--highest val_gain --patience 3 --min-delta 0.5")).out,
              AllOf(HasSubstr("stopped early after 5 steps"),
                    HasSubstr("gain has not improved in 3 validations since step 2"),
                    HasSubstr("highest gain -2.9 at step 4, in epoch 4; saved best")));
  EXPECT_EQ(succeed(train(curve, "--epochs 9 --patience 0 --json")).number("/steps"), 3);

  const Outcome whole = succeed(train(curve, "--epochs 9 --save-best alone --json"));
  EXPECT_EQ(whole.json("/stop_reason"), R"("epochs")");
  EXPECT_EQ(stepIn("alone"), 8);

  EXPECT_THAT(succeed(train("[nan]", "--save-best never")).out, HasSubstr("never was not written"));
  EXPECT_FALSE(std::filesystem::exists(folder_ / "never"));
}

TEST_F(Monitored, ARunThatIsResumedAtAnyStepEndsAsOneThatWasNot) {
  const auto command = [](const std::string& name, int steps) {
    return train("[9,5,9,6,9,4,9,7,9,8,9,1]",
                 fmt::format("--batch B=1 --steps {0} --patience 2 --after-validation adapt --resume --json "
                             "--save-weights {1}.last --save-best {1}.best --log {1}.csv",
                             steps, name));
  };
  EXPECT_EQ(succeed(command("straight", 99)).number("/steps"), 10);
  EXPECT_THAT(read("straight.csv"), AllOf(HasSubstr("\n2,1,0.5,0.5,,\n"), HasSubstr("\n4,2,2.5,1,,\n"),
                                          HasSubstr("\n10,5,5,0.25,,\n")));
  for (int steps = 1; steps <= 12; ++steps) {
    const std::string before = read("cut.best");
    succeed(command("cut", steps));
    // As if the run had been killed between its two files.
    if (steps == 6) write("cut.best", before);
  }
  for (const std::string file : {".last", ".best", ".csv"})
    EXPECT_EQ(read("cut" + file), read("straight" + file)) << file;
  EXPECT_EQ(stepIn("cut.best"), 6);
}

TEST_F(Monitored, TheValidationAtTheEndCanBeTheBest) {
  const std::string command =
      train("[9,5,4]", "--batch B=1 --steps 3 --save-weights last --save-best best --resume --json");
  for (int run = 0; run < 2; ++run) {
    EXPECT_EQ(succeed(command).number("/best/step"), 3);
    EXPECT_EQ(stepIn("best"), 3);
  }
}

TEST_F(Monitored, AResumedRunReportsOnlyTheBestThatItsFileHolds) {
  const auto resume = [](const std::string& options) {
    return train("[3,1,4,2,5]", "--save-weights last --resume --json " + options);
  };
  succeed(resume("--epochs 3 --patience 1"));
  EXPECT_EQ(succeed(resume("--epochs 5 --patience 9 --save-best best")).number("/best/step"), 4);
  EXPECT_EQ(stepIn("best"), 4);
  expectFailure(resume("--highest gain"), 1,
                "looked for the lowest `loss` of `evaluate`, but this one for the highest `gain`");
}

TEST_F(Monitored, MistakesAreRefusedBeforeTheFirstStep) {
  for (const auto& [options, message] :
       {std::pair("--highest accuracy", "has no `accuracy` to monitor; its scalar results are `loss`"),
        {"--highest gain --lowest loss", "cannot both be given"},
        {"--min-delta 1", "--min-delta needs --patience"},
        {"--patience 1 --min-delta nan", "a number of 0 or more"},
        {"--save-best w --save-weights w", "--save-best would overwrite w"},
        {"--after-validation evaluate", "can take the means of `loss`"}})
    expectFailure(train("[1]", options), 2, message);
  expectFailure("kiln train libscripted.so train x=[0] --patience 1", 2, "--patience needs --validate");
}

}  // namespace
}  // namespace kiln
