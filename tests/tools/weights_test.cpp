// Loading weights, and keeping what a command reads from being overwritten.

#include "tests/tools/command_fixture.h"

namespace kiln {
namespace {

using testing::HasSubstr;

class Weights : public CommandFixture {
 protected:
  Weights() {
    write("noise.kiln", "param w: f32 = 1\nexport fn f() -> (y) { return w * random_normal([3]) }\n");
  }

  /// Saves zeros under each of these names.
  void save(const std::string& params) {
    write("saver.kiln", params + "\nexport fn f() -> (y) { return random_normal([]) }\n");
    succeed("kiln run saver.kiln --save-weights w.safetensors");
  }
};

TEST_F(Weights, AGivenSeedWinsOverASavedStream) {
  succeed("kiln build noise.kiln; kiln run libnoise.so --seed 5 --save-weights w.safetensors");
  succeed("kiln build noise.kiln --weights w.safetensors -o libbaked.so");
  for (const std::string seed : {" --seed 0", " --seed 5", " --seed 6"}) {
    const std::string wanted = succeed("kiln run libnoise.so" + seed).out;
    EXPECT_EQ(succeed("kiln run libnoise.so --weights w.safetensors" + seed).out, wanted);
    EXPECT_EQ(succeed("kiln run libbaked.so" + seed).out, wanted);
  }
  const std::string continued = succeed("kiln run libnoise.so --weights w.safetensors").out;
  EXPECT_NE(continued, succeed("kiln run libnoise.so").out);
  EXPECT_NE(continued, succeed("kiln run libnoise.so --seed 5").out);
}

TEST_F(Weights, APartialLoadSaysWhatItLoadedAndMustLoadSomething) {
  write("m.kiln", "param w: f32\nparam b: f32\nexport fn f() -> (y) { return w * random_normal([]) + b }\n");
  save("param w: f32\nparam spare: f32");
  const std::string partial = " --weights w.safetensors --partial-weights";
  for (const std::string command :
       {"build m.kiln", "run libm.so", "train libm.so", "bench libm.so --seconds 0"}) {
    EXPECT_THAT(
        succeed("kiln " + command + partial).err,
        HasSubstr("w.safetensors: loaded 1 of 2 tensors: `w`; left as initialised: `b`; not used: `spare`"));
  }
  save("param spare: f32");
  for (const std::string command : {"build m.kiln", "run libm.so"})
    expectFailure("kiln " + command + partial, 1, "w.safetensors: nothing in it matches the model");
}

TEST_F(Weights, TheStatisticsOfABatchNormMustBeThere) {
  write("m.kiln", "bn = BatchNorm(2)\nexport fn f(x: f32[1, 2]) -> (y) { return bn(x, false) }\n");
  const std::string most = "param weight: f32[2]\nparam bias: f32[2]\nstate running_mean: f32[2]\n";
  save("layer Norm() {\n" + most + "}\nbn = Norm()");
  expectFailure("kiln build m.kiln --weights w.safetensors", 1, "it lacks the statistics `bn.running_var`");
  save("layer Norm() {\n" + most + "state running_var: f32[2]\n}\nbn = Norm()");
  succeed("kiln run m.kiln x=[[1,2]] --weights w.safetensors");
}

TEST_F(Weights, ATrainingRunsSaveLoadsIntoAModelThatOnlyPredicts) {
  write("train.kiln", R"(
param w: f32
state steps: i64
export fn train() -> (loss) {
  loss = (w - 9 - random_uniform([])) ** 2
  minimize loss with adam(lr=1)
  update steps += 1
  return loss
})");
  const std::string predict = "param w: f32\nexport fn f() -> (y) { return w }\n";
  write("predict.kiln", predict);
  succeed("kiln train train.kiln --save-weights w.safetensors; kiln build predict.kiln");
  const Outcome outcome = succeed("kiln run libpredict.so --weights w.safetensors --json");
  EXPECT_NEAR(outcome.number("/results/y"), 1, 1e-5);
  EXPECT_EQ(outcome.err, "");

  // Spare state that may be a renamed one, a spare param, and a resumed run that would lose its optimizer.
  write("renamed.kiln", predict + "state count: i64\n");
  expectFailure("kiln build renamed.kiln --weights w.safetensors", 1, "nothing named `steps`;");
  write("bare.kiln", "export fn f() -> (y) { return 1 }\n");
  expectFailure("kiln build bare.kiln --weights w.safetensors", 1, "nothing named `w`");
  write("other.kiln", "param w: f32\nexport fn train() -> (loss) { return w }\n");
  expectFailure("kiln train other.kiln --save-weights w.safetensors --resume", 1, "`w.adam.m`");
}

TEST_F(Weights, OneThatOverflowsItsDTypeIsRefused) {
  save("param w: f64 = 1e300");
  expectFailure("kiln build noise.kiln --weights w.safetensors", 1,
                "key `w`: the value 1e+300 at [] is too large for f32");
}

using Overwriting = Weights;

TEST_F(Overwriting, NoOutputReplacesAnInput) {
  write("part.txt", "param w: f32\n");
  write("m.kiln", "import \"part.txt\"\nexport fn f(x: f32[1]) -> (x) { return x + w }\n");
  succeed(
      "kiln build m.kiln --external-weights; mkdir data; kiln run libm.so x=[1] -o x.npz --save-weights "
      "w.safetensors\n"
      "kiln run libm.so x=[1] -o data/1.safetensors; echo 1 > x.csv; ln -s x.csv link.csv; ln x.csv "
      "hard.csv");
  for (const std::string words : {
           "run libm.so x=x.csv -o x.csv",
           "run libm.so x=x.csv -o link.csv",
           "run libm.so x=x.csv -o hard.csv",
           "run libm.so x=/dev/stdin -o x.csv < x.csv",
           "run libm.so x=x.npz:x -o x.npz",
           "run libm.so --inputs x.npz -o ./x.npz",
           "run libm.so --inputs data/1.safetensors --save-weights data/1.safetensors",
           "run libm.so x=[1] --weights w.safetensors -o w.safetensors",
           "run libm.so x=[1] --save-weights m.weights",
           "run m.kiln x=[1] --save-weights part.txt",
           "train m.kiln x=[1] --log part.txt",
           "train libm.so f data --save-weights data/1.safetensors",
           "train libm.so x=[1] --validate f --validate-on data --log data/1.safetensors",
           "inspect m.kiln -o part.txt",
           "inspect m.kiln f x=x.csv --emit html -o x.csv",
           "inspect m.kiln --emit html --weights w.safetensors -o w.safetensors",
           "build m.kiln -o part.txt",
           "build m.kiln --depfile m.h",
           "build m.kiln --depfile libm.so",
       }) {
    expectFailure("kiln " + words, 2, "would overwrite");
  }
  succeed("kiln run libm.so x=[1] --weights w.safetensors --save-weights w.safetensors");
}

TEST_F(Overwriting, BuildReplacesOnlyWhatKilnWrote) {
  write("noise.h", "int mine(void);\n");
  write("Makefile", "mine:\n");
  expectFailure("kiln build noise.kiln", 2, "would overwrite noise.h, which Kiln did not write");
  expectFailure("kiln build noise.kiln --name other --save-source .", 2, "/Makefile");
  EXPECT_EQ(read("noise.h") + read("Makefile"), "int mine(void);\nmine:\n");
  EXPECT_FALSE(std::filesystem::exists(folder_ / "libnoise.so"));
  for (int times = 0; times < 2; ++times) succeed("kiln build noise.kiln --name other --save-source saved");
}

}  // namespace
}  // namespace kiln
