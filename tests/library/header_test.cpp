#include <fmt/core.h>

#include "compiler/toolchain/embedded.h"
#include "tests/library/built_model.h"

namespace kiln {
namespace {

/// Their names are keywords of C and C++, common macros, and the name of the instance's own type.
constexpr const char* kFirst = R"(
  dim I
  state calls: i64
  export fn f(x: f64) -> (y) { return 2 * x }
  export fn model(int: f32[I], errno: bool, dim EOF, class: u8) -> (void: f32[I], NULL: i64) {
    update calls += 1
    return where(errno, int, 0) + f32(class), i64(EOF)
  })";
constexpr const char* kSecond = "export fn f(x: f64) -> (y) { return x + 100 }";

std::string compileAndRun(const ScratchFolder& folder, const std::string& language,
                          const std::string& libraries) {
  return outputOf(
      fmt::format("{0} {2} -pedantic -Wall -Wextra -Werror -I{1} tests/library/c/two_models.c -L{1} {3} "
                  "-Wl,-rpath,{1} -o {1}program && {1}program",
                  C_COMPILER, folder / "", language, libraries));
}

constexpr const char* kExpected =
    "6 103\n11 12 5\n1 call\n`model` was given I=-1, but a dim cannot be negative\n";

TEST(Header, TwoSharedLibrariesServeCAndCpp) {
  const ScratchFolder folder;
  build(kFirst, folder / "libfirst.so");
  build(kSecond, folder / "libsecond.so");
  EXPECT_EQ(compileAndRun(folder, "-std=c99", "-lfirst -lsecond"), kExpected);
  EXPECT_EQ(compileAndRun(folder, "-x c++ -std=c++11", "-lsecond -lfirst"), kExpected);

  const std::string library = folder / "libfirst.so";
  EXPECT_EQ(outputOf("nm -D --defined-only -j " + library + " | cut -d_ -f1 | uniq"), "first\n");
  EXPECT_EQ(outputOf("readelf -d " + library + " | grep NEEDED | grep -o 'lib[a-z]*.so.[0-9]'"),
            "libm.so.6\nlibpthread.so.0\nlibc.so.6\n");
}

TEST(Header, NoLibraryCanNeedAGlibcAfter228) {
  const ScratchFolder folder;
  for (const toolchain::EmbeddedFile& file : toolchain::prebuiltFiles()) {
    if (file.path.find(".so.") == std::string_view::npos) continue;
    writeContents(folder / "stand_in", std::string(file.contents));
    EXPECT_EQ(outputOf("{ echo GLIBC_2.28; readelf -V " + folder / "stand_in" +
                       " | grep -o 'GLIBC_[0-9.]*'; } | sort -V | tail -1"),
              "GLIBC_2.28\n")
        << file.path;
  }
}

TEST(Header, TwoStaticLibrariesLinkIntoOneProgram) {
  const ScratchFolder folder;
  build(kFirst, folder / "libfirst.a");
  build(kSecond, folder / "libsecond.a");
  EXPECT_EQ(compileAndRun(folder, "-std=c99", "-lfirst -lsecond -lm"), kExpected);
}

}  // namespace
}  // namespace kiln
