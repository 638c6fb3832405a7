// Runs libraries on emulated CPUs, with qemu-user.

#include <fmt/core.h>

#include "compiler/toolchain/clang.h"
#include "compiler/toolchain/embedded.h"
#include "compiler/toolchain/lld.h"
#include "tests/library/built_model.h"
#include "tests/support/file_contents.h"

namespace kiln {
namespace {

using testing::HasSubstr;
using toolchain::Architecture;

constexpr const char* kModel = R"(
  export fn f(one: f32, dim N) -> (y: i64) {
    row = one * (arange(N) + 1)
    dots = (row + zeros([N, N])) @ exp(full([N, N], one - 1))
    return i64(round(mean(dots)))
  })";

/// A host that needs no cross-compiler. It prints the level that it ran at and whether the answer was right,
/// or else the error.
constexpr const char* kHost = R"(
  #include "runtime/include/kiln/abi.h"
  #ifdef __aarch64__
  constexpr long kWrite = 64, kExit = 94;
  #else
  constexpr long kWrite = 1, kExit = 231;
  #endif
  #pragma GCC visibility push(default)
  extern "C" long syscall(long, ...);
  extern "C" const kiln_descriptor* m_kiln_descriptor();
  extern "C" kiln_status m_f(kiln_model*, int64_t, float, int64_t*);
  static void print(const char* text) { syscall(kWrite, 1, text, __builtin_strlen(text)); }
  extern "C" [[gnu::force_align_arg_pointer]] void _start() {
    const kiln_descriptor* descriptor = m_kiln_descriptor();
    const kiln_options options = {.size = sizeof options, .threads = 2};
    kiln_model* model;
    int64_t y = 0;
    if (descriptor->functions->open(descriptor, &options, &model) != KILN_OK || m_f(model, 128, 1, &y) != KILN_OK) {
      print(descriptor->functions->error(model));
    } else {
      print(descriptor->cpu);
      print(y == 128 * 129 / 2 ? " right" : " wrong");
    }
    descriptor->functions->close(model);
    syscall(kExit, 0);
  })";

class OtherCpus : public testing::Test {
 protected:
  void prepare(const std::string& cpu, Architecture architecture, const std::string& loader) {
    const std::string library = readContents(build(kModel, folder_ / "libm.so", {.cpu = cpu}));
    const auto libc = findFile(toolchain::prebuiltFiles(), fmt::format("{}/libc.so.6", nameOf(architecture)));
    toolchain::link({"-pie", "--dynamic-linker=" + loader, "-rpath=$ORIGIN", "--allow-shlib-undefined"},
                    {toolchain::compile({"host", kHost, {architecture}}), library, *libc}, folder_ / "host");
  }

  std::string runOn(const std::string& emulator) {
    return outputOf(emulator + " " + folder_ / "host" + " 2>/dev/null");
  }

  ScratchFolder folder_;
};

#ifdef __x86_64__
class OlderX86 : public OtherCpus {
 protected:
  void SetUp() override {
    if (outputOf("command -v qemu-x86_64") == "failed") GTEST_SKIP() << "needs qemu-user";
  }
  void prepare(const std::string& cpu) {
    OtherCpus::prepare(cpu, Architecture::X86_64, "/lib64/ld-linux-x86-64.so.2");
  }
};

TEST_F(OlderX86, APortableLibraryPicksALevel) {
  prepare("portable");
  EXPECT_EQ(runOn("qemu-x86_64 -cpu qemu64"), "x86-64 right");
  EXPECT_EQ(runOn("qemu-x86_64 -cpu Haswell"), "x86-64-v3 right");
  EXPECT_THAT(runOn(""), HasSubstr(" right"));
}

TEST_F(OlderX86, AMissingFeatureIsNamed) {
  prepare("x86-64-v4");
  EXPECT_THAT(runOn("qemu-x86_64 -cpu Haswell"),
              HasSubstr("built for x86-64-v4, but this CPU lacks avx512f"));
  EXPECT_THAT(runOn("qemu-x86_64 -cpu Nehalem"), HasSubstr("lacks avx2"));
}
#endif

TEST_F(OtherCpus, CrossCompilesForAArch64) {
  prepare("aarch64", Architecture::AArch64, "/lib/ld-linux-aarch64.so.1");
  if (outputOf("command -v qemu-aarch64 && ls /usr/aarch64-linux-gnu/lib/libc.so.6").ends_with("failed")) {
    GTEST_SKIP() << "needs qemu-user and libc6-arm64-cross";
  }
  EXPECT_EQ(runOn("qemu-aarch64 -L /usr/aarch64-linux-gnu"), "armv8-a right");
}

}  // namespace
}  // namespace kiln
