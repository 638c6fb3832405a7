#include <fmt/core.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "runtime/files/npy.h"
#include "runtime/files/tensor_file.h"
#include "tests/tools/command_fixture.h"

namespace kiln {
namespace {

using testing::HasSubstr;

// `digits` appends each example to a number, which then shows what was seen, and in which order.
constexpr const char* kTally = R"(
dim B, T
state digits: i64
export fn tally(x: i64[T, B], scale: i64 = 1) -> (seen: i64, size: i64) {
  for digit in x[0] { update digits = 10 * digits + scale * digit }
  return digits, B
}
)";

constexpr const char* kRegression = R"(
dim B
line = Dense(1, 1)
export fn error(x: f32[B, 1]) -> (loss: f32) {
  return mean((line(dropout(x, 0.1)) - sqrt(x)) ** 2)
}
export fn train(x: f32[B, 1]) -> (loss: f32) {
  loss = error(x)
  minimize loss with adam(lr=0.01)
  return loss
}
)";

class Train : public CommandFixture {
 protected:
  Train() {
    write("tally.kiln", kTally);
    write("line.kiln", kRegression);
    write("digits.csv", "1,2,3,4,5\n0,0,0,0,0\n");
    write("x.csv", "1\n2\n3\n4\n5\n6\n7\n");
  }

  std::string weight(const std::string& file, const std::string& key, runtime::DType dtype) {
    return runtime::openArchive(folder_ / file).open(key).read(dtype).formatElement(0);
  }

  std::string digitsAfter(const std::string& options) {
    succeed("kiln train libtally.so x=digits.csv --save-weights w.safetensors " + options);
    return weight("w.safetensors", "digits", runtime::DType::I64);
  }

  /// Signals a command once it has logged more than the last one did.
  Outcome interrupt(const std::string& command, int signal) {
    const size_t logged = read("log.csv").size();
    const pid_t process = start("exec " + command);
    for (int waits = 0; waits < 60'000 && read("log.csv").size() < logged + 300; ++waits) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    kill(process, signal);
    return finish(process);
  }
};

TEST_F(Train, BatchesAreCutAlongTheirDim) {
  succeed("kiln build tally.kiln");
  EXPECT_EQ(digitsAfter("--batch B=2 --epochs 2 --log log.csv"), "1234512345");
  EXPECT_THAT(read("log.csv"),
              testing::StartsWith("step,epoch,seen,size\n1,1,12,2\n2,1,1234,2\n3,1,12345,1\n4,2,"));
  EXPECT_EQ(digitsAfter("--batch B=3 --steps 3 scale=-1"), "-12345123");
  EXPECT_EQ(digitsAfter("--steps 3"), "123451234512345");

  const std::string shuffled = digitsAfter("--batch B=2 --epochs 2 --shuffle --seed 1");
  EXPECT_THAT(shuffled.substr(0, 5), testing::UnorderedElementsAre('1', '2', '3', '4', '5'));
  EXPECT_THAT(shuffled.substr(5), testing::UnorderedElementsAre('1', '2', '3', '4', '5'));
  EXPECT_NE(shuffled.substr(0, 5), shuffled.substr(5));
  EXPECT_NE(shuffled, digitsAfter("--batch B=2 --epochs 2 --shuffle --seed 2"));

  expectFailure("kiln train libtally.so x=digits.csv --batch N=2", 2, "no dim `N`");
  expectFailure("kiln train libtally.so x=[1] --batch B=2", 1, "but `x` is i64[T, B]");
  expectFailure("kiln train libtally.so x=digits.csv --resume", 2, "--resume needs --save-weights");
}

TEST_F(Train, TheLogNeverReplacesWhatTheRunReads) {
  write("named.csv", "a\n1\n2\n");
  succeed("kiln build line.kiln; kiln run libline.so train x=x.csv --save-weights w.safetensors");
  for (const std::string options :
       {"--log x.csv", "--log libline.so", "--weights w.safetensors --log w.safetensors",
        "--save-weights new --log new", "--validate error --validate-on x=named.csv:a --log named.csv"}) {
    expectFailure("kiln train libline.so train x=x.csv " + options, 2, "--log would overwrite");
  }
  const std::string again = "--weights w.safetensors --save-weights w.safetensors --log /dev/stdout | cat";
  EXPECT_THAT(succeed("cat x.csv | kiln train libline.so train x=/dev/stdin " + again).out,
              testing::AllOf(HasSubstr("step,epoch,loss"), HasSubstr("saved w.safetensors")));
}

TEST_F(Train, ValidationIsWeightedByExamplesAndChangesNothing) {
  succeed("kiln build tally.kiln");
  const std::string validated = "--batch B=2 --epochs 2 --validate tally --validate-on x=[[7,8,9]] ";
  EXPECT_EQ(digitsAfter(validated), "1234512345");
  EXPECT_DOUBLE_EQ(
      succeed("kiln train libtally.so x=digits.csv --json " + validated).number("/validation/size"), 5.0 / 3);
}

TEST_F(Train, AQuotientOfTotalsIsPooledWhateverTheBatchSize) {
  write("tagger.kiln", R"(
dim B
fc = Dense(1, 3)
export fn step(x: f32[B, 2]) -> (loss) { return sum(x) }
export fn evaluate(x: f32[B, 2], y: i64[B, 2], alpha: f32 = 0.25) -> (loss, percent, tasks, guarded, looped) {
  logits, kept = fc(x[..., None]), y != -100
  loss = cross_entropy(logits, y)
  total, count = 0.0, 0.0
  for t in range(2) {
    total += sum(x[:, t] * kept[:, t])
    count += sum(f32(kept[:, t]))
  }
  tasks = alpha * loss - mean(x * (x > 2)) / mean(f32(x > 2)) / 4 + mean(x) + sum(fc.W ** 2)
  guarded = where(sum(kept) == 0, 1, sum(x * kept) / sum(f32(kept)))
  return loss, 100 * (1 - sum(y == 1) / sum(kept)), tasks, guarded, total / (count + 1e-9)
})");
  const std::string x = "x=[[1,2],[3,4],[5,0],[1,1],[7,8]] ";
  const std::string y = "y=[[0,1],[-100,2],[-100,-100],[-100,-100],[1,-100]] ";
  const Outcome whole = succeed("kiln run tagger.kiln evaluate --json " + x + y);
  for (const char* size : {"1", "2"}) {
    const Outcome pooled =
        succeed(fmt::format("kiln train tagger.kiln step {0} --batch B={2} --json --validate evaluate "
                            "--validate-on {0} --validate-on {1}",
                            x, y, size));
    for (const std::string metric : {"loss", "percent", "tasks", "guarded", "looped"})
      EXPECT_NEAR(pooled.number("/validation/" + metric), whole.number("/results/" + metric), 1e-5) << metric;
  }
}

TEST_F(Train, OversizeExamplesAreSkippedWithoutATrace) {
  write("median.kiln", R"(
dim N
param guess: f32
export fn make(dim N) -> (x: f32[N]) { return random_normal([N]) }
export fn train(x: f32[N]) -> (loss: f32) {
  loss = (guess - sort(x + random_normal([N]))[N // 2]) ** 2
  minimize loss with adam()
  return loss
})");
  succeed(
      "kiln build median.kiln; mkdir small\n"
      "for n in 3 5 7 9; do kiln run libmedian.so make N=$n -o small/$n.npz; done; cp -r small mixed\n"
      "kiln run libmedian.so make N=100000 -o mixed/4.npz; cp mixed/4.npz mixed/99.npz");
  const std::string command = "kiln train libmedian.so train --epochs 3 --shuffle --memory-budget 100KiB ";
  succeed(command + "small --save-weights small.safetensors");
  const Outcome mixed = succeed(command + "mixed --save-weights mixed.safetensors --skip-oversize --json");
  EXPECT_EQ(mixed.json("/skipped_examples"), R"(["mixed/4.npz","mixed/99.npz"])");
  EXPECT_EQ(mixed.number("/steps"), 12);
  EXPECT_EQ(weight("mixed.safetensors", "guess", runtime::DType::F32),
            weight("small.safetensors", "guess", runtime::DType::F32));
  expectFailure(command + "mixed", 3, "on mixed/");
  expectFailure("rm mixed/[3579].npz; " + command + "mixed --skip-oversize", 3, "all were skipped");
}

TEST_F(Train, ARunThatIsKilledAndResumedEndsAsOneThatWasNot) {
  succeed("kiln build line.kiln");
  const std::string common =
      "kiln train libline.so train x=x.csv --batch B=2 --shuffle --validate error --validate-on x=x.csv ";
  const std::string resumable =
      common + "--log log.csv --save-weights w.safetensors --save-every 7 --resume ";
  for (const int signal : {SIGKILL, SIGINT, SIGKILL, SIGTERM, SIGKILL}) {
    EXPECT_EQ(interrupt(resumable + "--epochs 1e9", signal).status, signal == SIGKILL ? -SIGKILL : 130);
  }
  const int64_t savedStep =
      std::stoll(runtime::openArchive(folder_ / "w.safetensors").metadata.at("kiln.train.step"));
  ASSERT_GT(savedStep, 0);
  const std::string steps = fmt::format("--steps {}", savedStep + 10);
  succeed(resumable + steps);
  succeed(common + "--log straight.csv --save-weights straight.safetensors " + steps);
  EXPECT_EQ(read("w.safetensors"), read("straight.safetensors"));
  EXPECT_EQ(read("log.csv"), read("straight.csv"));
  expectFailure(resumable + "--seed 1", 1, "shuffled with seed 0, but this one");
}

TEST_F(Train, ANanOrAFullDiskKeepsTheLastGoodSave) {
  const std::string command = "kiln train libline.so train --batch B=1 --save-weights w.safetensors ";
  succeed("kiln build line.kiln");
  expectFailure(
      command + "x=[[1],[2],[3],[-4]] --save-every 2", 1,
      "`loss` became NaN at step 4, on batch 4 of epoch 1; w.safetensors keeps the weights of step 2");
  const std::string saved = read("w.safetensors");
  expectFailure(kOnAFullDisk + command + "x=x.csv", 1, "w.safetensors: cannot write");
  EXPECT_EQ(read("w.safetensors"), saved);
}

TEST_F(Train, AnInfinityStopsARunUnlessItBeganWithIt) {
  write("grow.kiln", R"(
dim B
param w: f32 = 1
param mask: f32 = -inf
export fn train(x: f32[B]) -> (loss) {
  loss = w
  update w = w * x[0]
  return loss
})");
  succeed("kiln build grow.kiln");
  const std::string command =
      "kiln train libgrow.so x=[2,3,1e38,1] --batch B=1 --save-weights w.safetensors ";
  for (const auto& [every, message] : {std::pair("2", "`loss` became infinite at step 4"),
                                       std::pair("1", "`w` became infinite by step 3")}) {
    expectFailure(command + "--save-every " + every, 1, message);
    EXPECT_EQ(weight("w.safetensors", "w", runtime::DType::F32), "6");
  }
}

TEST_F(Train, TheStepsBeforeAFailureAreSaved) {
  write("pick.kiln", R"(
dim B
param w: f32[3] = 1
export fn train(i: i64[B]) -> (loss) {
  loss = sum(w[i] ** 2) * random_uniform([])
  minimize loss with adam(lr=0.1)
  return loss
})");
  succeed("kiln build pick.kiln");
  const std::string command = "kiln train libpick.so --batch B=1 --epochs 2 --seed 3 --validate train ";
  const std::string data = "i=[0,1,2,0,1,2,0]";
  const std::string validation = " --validate-on i=[0,1]";
  succeed(command + data + validation + " --save-weights straight.safetensors --log straight.csv");
  const std::string resumable = " --save-weights w.safetensors --log log.csv --resume";

  expectFailure(command + "i=[9,1,2,0,1,2,0]" + validation + resumable, 1, "after 0 steps");
  EXPECT_FALSE(std::filesystem::exists(folder_ / "w.safetensors"));
  expectFailure(command + "i=[0,1,2,0,1,9,0]" + validation + resumable, 1,
                "w.safetensors holds the run up to step 5");
  expectFailure(command + data + " --validate-on i=[0,9]" + resumable, 1, "holds the run up to step 7");
  succeed(command + data + validation + resumable);
  EXPECT_EQ(read("w.safetensors"), read("straight.safetensors"));
  EXPECT_EQ(read("log.csv"), read("straight.csv"));

  expectFailure(command + data + validation + " --save-weights w.safetensors --log /dev/full", 1,
                "up to step 1");
}

TEST_F(Train, ALargeFileIsNeverWholeInMemory) {
  write("sum.kiln", "dim B, W\nexport fn f(x: f32[B, W]) -> (loss: f32) { return sum(x) }\n");
  const runtime::Tensor shapeOnly(runtime::DType::F32, {8192, 16384}, nullptr);
  const std::string header = runtime::npyHeader(shapeOnly);
  write("x.npy", header);
  std::filesystem::resize_file(folder_ / "x.npy", header.size() + shapeOnly.bytes().size());
  succeed("kiln build sum.kiln");
  // AddressSanitizer would hold on to all that is freed.
  const Outcome outcome =
      succeed("ASAN_OPTIONS=quarantine_size_mb=0 exec kiln train libsum.so x=x.npy --batch B=64 --shuffle");
  EXPECT_THAT(outcome.out, HasSubstr("after 128 steps"));
  EXPECT_LT(outcome.peakBytes, shapeOnly.bytes().size() / 2);
}

}  // namespace
}  // namespace kiln
