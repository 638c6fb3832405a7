#include <fmt/core.h>

#include "tests/tools/command_fixture.h"

namespace kiln {
namespace {

using testing::HasSubstr;

constexpr const char* kArithmetic = R"(
dim N, M
const K = 2
param offset: f32[2] = 1
export fn scale(x: f32[N, 2], by: f32 = K) -> (y: f32[N, 2], total: f32) {
  assert by != 0, "no zeros, please"
  y = by * x + offset
  update offset += 1
  return y, sum(y)
}
export fn pair(a: i64[N], b: i64[N], c: i64[N + 1], dim M) -> (y: i64[M]) {
  return arange(M) + sum(a * b) + c[0]
}
)";

constexpr const char* kNetwork = R"(
dim T, B
layer Pair() {
  inner = Dense(3, 4)
  outer = Dense(4, 3)
  fn forward(x) { return outer(tanh(inner(x))) }
}
pair = Pair()
param gain: f32[3] = 1
export fn train(x: f32[B, 3], dim T) -> (loss: f32) {
  for i in range(T) { x = gain * pair(x) }
  loss = sum(x * x)
  minimize loss with momentum()
  return loss
}
)";

class Command : public CommandFixture {
 protected:
  Command() {
    write("m.kiln", kArithmetic);
    write("net.kiln", kNetwork);
    write("x.csv", "1,2\n3,4\n");
  }
};

TEST_F(Command, EachHasHelp) {
  const std::string overview = succeed("kiln --help").out;
  for (const std::string name :
       {"build", "check", "run", "train", "summary", "memory", "inspect", "bench", "doctor"}) {
    EXPECT_THAT(overview, HasSubstr(name));
    EXPECT_THAT(succeed("kiln " + name + " --help").out, HasSubstr("Usage: kiln " + name));
  }
}

TEST_F(Command, DoctorSaysHowToGetWhatIsMissing) {
  EXPECT_EQ(succeed("KILN_NVRTC=/nowhere kiln doctor --json").json("/targets"), R"(["cpu"])");
  EXPECT_THAT(succeed("KILN_NVRTC=/nowhere kiln doctor").out, HasSubstr("Set KILN_NVRTC to the path of"));
  EXPECT_THAT(succeed("KILN_NVRTC=libm.so.6 kiln doctor").out, HasSubstr("needs NVRTC from CUDA 12 or 13"));
}

TEST_F(Command, RunPrintsOrSavesResults) {
  EXPECT_EQ(succeed("kiln run m.kiln scale x=x.csv -D K=3").out,
            "y: f32[2, 2] =\n[[4, 7],\n [10, 13]]\ntotal: f32 = 34\n");
  succeed("kiln build m.kiln; kiln run libm.so scale x=x.csv by=1 -o out.npz --save-weights w.safetensors");
  EXPECT_EQ(
      succeed("kiln run libm.so scale x=out.npz:y by=1 --weights w.safetensors --json").json("/results/y"),
      "[[4.0,5.0],[6.0,7.0]]");
  EXPECT_EQ(succeed("cat x.csv | kiln run libm.so scale x=/dev/stdin by=nan --json").json("/results/total"),
            "\"nan\"");
  EXPECT_EQ(succeed("kiln run libm.so pair a=[2] b=[3] c=[10,0] M=2").out, "y: i64[2] = [16, 17]\n");
}

TEST_F(Command, BuildBakesWeightsAndListsItsSources) {
  write("my model.kiln", "import \"m.kiln\"\n");
  succeed(
      "kiln run m.kiln scale x=x.csv --save-weights w.safetensors\n"
      "kiln build 'my model.kiln' -o libbaked.so --name oven --weights w.safetensors --depfile baked.d");
  EXPECT_THAT(read("baked.d"),
              testing::AllOf(testing::StartsWith("libbaked.so:"), HasSubstr("/my\\ model.kiln"),
                             HasSubstr("/m.kiln"), HasSubstr("/w.safetensors")));
  EXPECT_EQ(succeed("kiln run libbaked.so scale x=[[0,0]] --json").number("/results/total"), 4);
  EXPECT_EQ(succeed("kiln check libbaked.so").out, succeed("kiln check m.kiln").out);
}

TEST_F(Command, ADepfileLetsMakeGoOnWithoutADeletedImport) {
  write("user.kiln", "import \"m.kiln\"\nexport fn one() -> (y) { return 1 }");
  succeed("kiln build user.kiln --depfile user.d");
  EXPECT_THAT(read("user.d"), testing::AllOf(HasSubstr("/m.kiln:\n"), HasSubstr("/user.kiln:\n")));
}

TEST_F(Command, AFullDiskIsNamedAsTheCause) {
  for (const std::string library : {"libfull.so", "libfull.a"})
    expectFailure(kOnAFullDisk + "kiln build m.kiln -o " + library, 1,
                  library + ": cannot write: File too large");
}

TEST_F(Command, RunsFromFoldersThatAreMountedNoexec) {
  const std::string mounted =
      "mkdir -p sealed; unshare --map-root-user --mount sh -c 'mount -t tmpfs -o noexec none sealed && ";
  if (run(mounted + "true'").status != 0) GTEST_SKIP() << "this user cannot mount a folder";
  const Outcome outcome =
      succeed(mounted + "TMPDIR=sealed KILN_CACHE_DIR=sealed kiln run m.kiln scale x=x.csv --json'");
  EXPECT_EQ(outcome.number("/results/total"), 24);
}

TEST_F(Command, AFileMayBeNamedLikeAList) {
  EXPECT_EQ(succeed("cp x.csv 1,2; kiln run m.kiln scale x=1,2 --json").number("/results/total"), 24);
}

TEST_F(Command, BuildWarnsOfOptionsThatOnlyOpeningTakes) {
  EXPECT_THAT(succeed("kiln build m.kiln --memory-budget 1g").err,
              HasSubstr("--memory-budget has no effect"));
}

TEST_F(Command, OnlyACpuReportCountsThreads) {
  const std::string command = "kiln memory m.kiln scale N=1 --threads 1 --json";
  EXPECT_EQ(succeed(command).number("/threads"), 1);
  EXPECT_THAT(succeed(command + " --target cuda").out, testing::Not(HasSubstr("threads")));
}

TEST_F(Command, BuildWritesThroughLinks) {
  succeed("mkdir real; touch real/libm.so real/m.h; ln -s real/libm.so real/m.h .; kiln build m.kiln");
  EXPECT_THAT(read("real/m.h"), HasSubstr("m_scale("));
  EXPECT_THAT(succeed("kiln check real/libm.so").out, HasSubstr("scale("));
}

TEST_F(Command, FailuresHaveTheirStatusAndNameTheirCause) {
  write("broken.kiln", "export fn f( {");
  write("w.safetensors", std::string("\2\0\0\0\0\0\0\0{}", 10));
  succeed("kiln build m.kiln; kiln build m.kiln -o libm.a; head -c 5000 libm.so > cut.so");
  for (const auto& [words, status, message] :
       std::initializer_list<std::tuple<std::string, int, const char*>>{
           {"check broken.kiln", 1, "broken.kiln:1:"},
           {"run cut.so", 1, "cut.so: cut short"},
           {"run libm.so scale x=x.csv by=0", 1, "no zeros, please"},
           {"run libm.so scale x=absent.npy", 1, "absent.npy: cannot open"},
           {"run libm.so scale x=1,2", 1, "write a list as 'x=["},
           {"run libm.so scale x=[1,2", 1, "`x=[1,2`: this is no number, list or file"},
           {"run libm.so scale 'x=(1, 2)'", 1, "write a list as 'x=["},
           {"run libm.a", 1, "libm.a: this is not a shared library"},
           {"memory libm.so scale N=7 --dim N=5", 1, "here N is 5, but in `N=7` N is 7"},
           {"run libm.so scale x=[[1,2,3],[4,5,6]]", 1,
            "its shape is [2, 3], but `x` is f32[N, 2]; is it transposed?"},
           {"run libm.so pair a=[1] b=[1,2] c=[1,2] M=1", 1, "here N is 2, but in `a=[1]` N is 1"},
           {"run libm.so pair a=[1] b=[1] c=[1] M=1", 1, "which is [2] here"},
           {"run libm.so scale x=x.csv --weights w.safetensors", 1,
            "w.safetensors: it lacks the params `offset`"},
           {"run libm.so scale x=x.csv > /dev/full", 1, "cannot write"},
           {"frobnicate", 2, "no command `frobnicate`"},
           {"run", 2, "name a model"},
           {"run libm.so --bogus", 2, "--bogus"},
           {"run libm.so x=x.csv", 2, "name one of `scale`, `pair`"},
           {"run libm.so scale", 2, "no value is given for `x`"},
           {"run libm.so scale x=x.csv z=1", 2, "no argument `z`"},
           {"run libm.so scale x=x.csv x=x.csv", 2, "given twice"},
           {"run libm.so pair a=[1] b=[1] c=[1,2]", 2, "add M=N"},
           {"run libm.so scale x=x.csv -o out.npy", 2, "use .npz"},
           {"run libm.so scale x=x.csv -D K=3", 2, "already built"},
           {"run libm.so --memory-budget lots", 2, "takes a size"},
           {"build m.kiln -o m.kiln", 2, "--output would overwrite m.kiln"},
           {"build m.kiln --depfile ./m.kiln", 2, "--depfile would overwrite m.kiln"},
           {"inspect m.kiln -o m.kiln", 2, "would overwrite"},
           {"run libm.so scale x=x.csv --save-weights libm.so", 2, "would overwrite libm.so"},
           {"run libm.so scale x=x.csv -o a.safetensors --save-weights ./a.safetensors", 2,
            "would overwrite"},
           {"run libm.so scale x=x.csv --save-weights ''", 2, "--save-weights is empty"},
           {"build m.kiln scale", 2, "unexpected `scale`"},
           {"check m.kiln --cpu z80", 2, "unknown CPU"},
           {"run libm.so pair a=[1] b=[1] c=[1,2] M=1e15", 3, "out of memory"},
           {"build m.kiln --target gpu", 2, "`cpu` or `cuda`"},
           {"build m.kiln --cuda-arch sm_80", 2, "need the target `cuda`"},
           {"build m.kiln --target cuda --cuda-arch 80", 2, "write one as `sm_80`"},
           {"memory m.kiln scale --target cuda --max N", 2, "needs a memory budget"},
           {"run libm.so scale x=x.csv --target cuda", 2, "for the target cpu"},
       }) {
    expectFailure("kiln " + words, status, message);
  }
  expectFailure("TMPDIR=absent kiln run m.kiln scale x=x.csv", 1, "cannot make a folder");
  expectFailure("KILN_NVRTC=/nowhere kiln build m.kiln --target cuda", 4, "cannot load NVRTC");
  EXPECT_EQ(run("kiln run libm.so scale --json").number("/status"), 2);
}

TEST_F(Command, AFailureLeavesOutputFilesAsTheyWere) {
  succeed("kiln build m.kiln");
  const std::string commands[] = {"kiln run libm.so scale x=x.csv by=0",
                                  "kiln run libm.so scale x=x.csv --stats >/dev/full",
                                  kOnAFullDisk + "kiln run libm.so pair a=[1] b=[1] c=[1,2] M=9999"};
  for (const std::string& command : commands) {
    write("out.npz", "old");
    write("w.safetensors", "old");
    EXPECT_EQ(run(fmt::format("{} -o out.npz --save-weights w.safetensors", command)).status, 1) << command;
    EXPECT_EQ(read("out.npz") + read("w.safetensors"), "oldold") << command;
  }
  EXPECT_THAT(succeed("ls -A").out, testing::Not(HasSubstr(".part")));
}

TEST_F(Command, SummaryCountsEachParameterOnce) {
  const Outcome summary = succeed("kiln summary net.kiln --json");
  EXPECT_EQ(summary.number("/parameters"), 16 + 15 + 3);
  EXPECT_EQ(summary.number("/parameter_bytes"), 4 * 34);
  EXPECT_EQ(summary.number("/layers/0/parameters"), 0);
  EXPECT_EQ(summary.number("/layers/0/total_parameters"), 31);
  EXPECT_EQ(summary.json("/layers/1/output_shape"), R"(["B",4])");
  EXPECT_EQ(summary.json("/layers/3/name"), R"("gain")");
  EXPECT_THAT(succeed("kiln summary net.kiln --dim B=7").out,
              testing::ContainsRegex(R"(pair.inner \(Dense\) +\[7, 4\] +16)"));
}

TEST_F(Command, MemoryPredictsWhatARunUses) {
  succeed("kiln build net.kiln");
  for (const std::string budget : {"1g", "20kB"}) {
    const std::string options = " T=5000 --json --memory-budget " + budget;
    const Outcome plan = succeed("kiln memory net.kiln --dim B=2" + options);
    const Outcome stats = succeed("kiln run libnet.so x=[[1,2,3],[4,5,6]] --stats" + options);
    EXPECT_EQ(plan.number("/budget_bytes"), budget == "1g" ? 1 << 30 : 20'000);
    EXPECT_EQ(plan.number("/input_bytes"), 24);
    EXPECT_EQ(plan.json("/workspace_bytes"), stats.json("/workspace_bytes"));
    EXPECT_EQ(plan.json("/loops"), stats.json("/loops"));
  }
}

TEST_F(Command, MemoryFindsTheLargestDimThatFits) {
  write("sort.kiln", "dim N\nexport fn f(x: f32[N]) -> (y: f32) { return sort(x)[N // 2] }\n");
  const std::string command = "kiln memory sort.kiln --memory-budget 1.5MiB ";
  const auto largest = static_cast<int64_t>(succeed(command + "--max N --json").number("/max"));
  succeed(fmt::format("{} N={}", command, largest));
  expectFailure(fmt::format("{} N={}", command, largest + 1), 3, "sort.kiln:2");
}

TEST_F(Command, TheLargestDimIsOneThatCanBeUsed) {
  const auto writeLoop = [&](const char* pin) {
    write("loop.kiln", fmt::format(R"(export fn f(a: f64, dim T, dim B) -> (g) {{
      y = arange(B) / B
      for t in range(T) {} {{ y = sin(a * y) + roll(y, 1, 0) }}
      return grad(sum(y), a)
    }})",
                                   pin));
  };
  const auto stepsAtLargest = [&](const char* options) {
    return succeed(
               fmt::format("kiln memory loop.kiln T=1000 --max B --memory-budget 16MiB --json {}", options))
        .number("/loops/0/forward_steps");
  };
  writeLoop("");
  EXPECT_EQ(stepsAtLargest("--replays 0"), 1000);
  EXPECT_THAT(stepsAtLargest(""), testing::AllOf(testing::Gt(1000), testing::Le(2000)));
  EXPECT_THAT(stepsAtLargest("--replays 9"), testing::AllOf(testing::Gt(2000), testing::Le(10'000)));
  expectFailure("kiln memory loop.kiln T=100000000 --max B --memory-budget 20KiB", 3, "replays");
  writeLoop("checkpoint(slots=2)");
  EXPECT_GT(stepsAtLargest(""), 10'000);

  // It needs no workspace, but its argument must fit somewhere.
  write("twice.kiln", "dim N\nexport fn f(x: f64[N]) -> (y) { return 2 * x }\n");
  EXPECT_LT(succeed("kiln memory twice.kiln --max N --json").number("/total_bytes"), 1e14);
}

TEST_F(Command, AProfileFitsInItsCallAndGivesRates) {
  // Reading the clock takes longer than a kernel this small.
  write("exp.kiln", "export fn f(x: f64, dim N) -> (y) { return exp(x * f64(arange(N))) }\n");
  const std::string command = "kiln bench exp.kiln x=1 N=8 --seconds 0.01 --profile";
  const Outcome bench = succeed(command + " --json");
  const double seconds = bench.number("/kernels/0/seconds");
  EXPECT_LE(seconds, bench.number("/median_seconds") * (1 + 1e-9));
  EXPECT_EQ(bench.number("/kernels/0/runs"), 1);
  EXPECT_EQ(bench.number("/kernels/0/bytes"), 8 + 64);
  EXPECT_NEAR(bench.number("/kernels/0/gigabytes_per_second") * 1e9 * seconds, 8 + 64, 1e-6);
  EXPECT_NEAR(bench.number("/kernels/0/gflops_per_second") * 1e9 * seconds, bench.number("/kernels/0/flops"),
              1e-6);
  EXPECT_THAT(succeed(command).out, HasSubstr("GFLOP/s"));
}

TEST_F(Command, BenchAndInspectDescribeTheKernels) {
  const Outcome bench = succeed("kiln bench m.kiln scale x=x.csv --seconds 0.01 --profile --json");
  EXPECT_GE(bench.number("/calls"), 1);
  EXPECT_LE(bench.number("/min_seconds"), bench.number("/median_seconds"));
  EXPECT_THAT(bench.json("/kernels/0/source"), HasSubstr("m.kiln:"));
  const std::string kernel = bench.json("/kernels/0/name");
  EXPECT_THAT(succeed("kiln inspect m.kiln --emit cpp --kernel " + kernel).out,
              HasSubstr(kernel.substr(1, kernel.size() - 2)));
  EXPECT_THAT(succeed("kiln inspect m.kiln --after $(kiln inspect --list-passes | head -n 1)").out,
              HasSubstr("scale"));
}

}  // namespace
}  // namespace kiln
