// What an earlier version of Kiln wrote, and what was written against it, must keep working.

#include "tests/tools/command_fixture.h"

namespace kiln {
namespace {

class Compatibility : public CommandFixture {
 protected:
  void SetUp() override { std::filesystem::copy("tests/tools/version_1", folder_ / ""); }

  const std::string compiler_ = "'" KILN_C_COMPILER "' -std=c99 ";
  const std::string ids_ = " ids=[[0,1],[2,1],[1,0]] ";
};

TEST_F(Compatibility, AProgramWithAnOldHeaderRunsANewLibrary) {
  succeed("mkdir new; kiln build counter.kiln -o new/libcounter.so");
  succeed(compiler_ + "host.c -Lnew -lcounter -Wl,-rpath,new -o host");
  EXPECT_EQ(succeed("./host").out, "");
}

TEST_F(Compatibility, AnOldProgramCompilesWithANewHeader) {
  succeed("kiln build counter.kiln -o libcounter.a");
  succeed(compiler_ + "-Wall -Werror host.c libcounter.a -lm -o host");
  EXPECT_EQ(succeed("./host").out, "");
}

TEST_F(Compatibility, OldWeightsAreReadAndTheirRunResumes) {
  succeed("kiln build network.kiln");
  const Outcome evaluated =
      succeed("kiln run libnetwork.so evaluate --weights network.safetensors --json" + ids_);
  EXPECT_NEAR(evaluated.number("/results/loss"), 0.024557, 1e-5);

  // The loss of the fifth step depends on the optimizers' state, and on the place in the random stream.
  const Outcome resumed = succeed(
      "kiln train libnetwork.so train --steps 5 --save-weights network.safetensors --resume --json" + ids_);
  EXPECT_NEAR(resumed.number("/metrics/loss"), 0.055217, 1e-5);
}

TEST_F(Compatibility, ALibraryOfAnUnknownAbiIsRefusedByName) {
  write("future.c", R"(struct kiln_descriptor { unsigned version; };
    const struct kiln_descriptor* future_kiln_descriptor(void) {
      static const struct kiln_descriptor descriptor = {99};
      return &descriptor;
    })");
  succeed(compiler_ + "-shared -fPIC future.c -o libfuture.so");
  for (const std::string command : {"run", "summary", "memory"})
    expectFailure("kiln " + command + " libfuture.so", 1, "libfuture.so: it has version 99 of Kiln's ABI");
}

}  // namespace
}  // namespace kiln
