#include <dlfcn.h>
#include <gmock/gmock.h>
#include <malloc.h>

#include <csignal>

#ifdef KILN_FINDS_LEAKS
#include <sanitizer/lsan_interface.h>
#endif

#include "compiler/support/diagnostic.h"
#include "compiler/toolchain/clang.h"
#include "compiler/toolchain/library.h"
#include "tests/support/scratch_folder.h"

namespace kiln::toolchain {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

InstructionSet native() { return instructionSetsFor("native").front(); }

std::string objectOf(const std::string& definition) {
  return compile({"unit", R"(extern "C" [[gnu::visibility("default")]] )" + definition, native()});
}

class Toolchain : public testing::Test {
 protected:
  std::string link(const std::string& object) {
    std::string path = folder_ / ("lib" + std::to_string(links_++) + ".so");
    linkSharedLibrary({&object, 1}, native().architecture, kCpuShell, "libtest.so", path);
    return path;
  }

  int linkAndRun(const std::string& object) {
    void* library = dlopen(link(object).c_str(), RTLD_NOW);
    const int answer = reinterpret_cast<int (*)()>(dlsym(library, "answer"))();
    dlclose(library);
    return answer;
  }

  ScratchFolder folder_;
  int links_ = 0;
};

TEST_F(Toolchain, ReportsClangsMessage) {
  EXPECT_THAT([] { objectOf("int f() { return missing; }"); },
              ThrowsMessage<InternalError>(HasSubstr("undeclared identifier 'missing'")));
}

TEST_F(Toolchain, SeesNoSystemHeaders) {
  EXPECT_THROW(compile({"unit", "#include \"/usr/include/stdio.h\"", native()}), InternalError);
}

TEST_F(Toolchain, LinksAfterAnUndefinedSymbol) {
  // A hidden symbol, since a sanitized library may leave others to its host.
  const std::string object = compile({"unit", R"([[gnu::visibility("hidden")]] int absent();
      [[gnu::visibility("default")]] int answer() { return absent(); })",
                                      native()});
  EXPECT_THAT([&] { link(object); }, ThrowsMessage<InternalError>(HasSubstr("undefined")));
  EXPECT_EQ(linkAndRun(objectOf("int answer() { return 7; }")), 7);
}

TEST_F(Toolchain, LinksAfterAFatalError) {
#ifdef KILN_FINDS_LEAKS
  const __lsan::ScopedDisabler ignoreLeaks;  // LLD jumps out of a fatal error, past its destructors.
#endif
  const std::string object = objectOf("int answer() { return 8; }");
  for (int round = 0; round < 3; ++round) {
    EXPECT_THROW(link(object.substr(0, object.size() / 2)), InternalError);
    EXPECT_EQ(linkAndRun(object), 8);
  }
}

TEST_F(Toolchain, CompilesAfterAFatalError) {
#ifdef KILN_FINDS_LEAKS
  const __lsan::ScopedDisabler ignoreLeaks;  // What Clang was working on is left behind.
#endif
  const char* const inTheParser = "#pragma clang __debug llvm_fatal_error";
  const char* const inTheBackEnd = R"(
    extern "C" int foreign() asm("llvm.amdgcn.workitem.id.x");
    int answer() { return foreign(); })";
  for (const char* text : {inTheParser, inTheBackEnd}) {
    EXPECT_THAT([&] { compile({"unit", text, native()}); },
                ThrowsMessage<InternalError>(HasSubstr("LLVM failed")));
    EXPECT_EQ(linkAndRun(objectOf("int answer() { return 9; }")), 9);
  }
}

TEST_F(Toolchain, KeepsTheHostsSignalHandlers) {
  const sighandler_t handler = [](int) {};
  for (const int number : {SIGINT, SIGSEGV, SIGUSR1}) std::signal(number, handler);
  link(objectOf("int answer() { return 0; }"));
  for (const int number : {SIGINT, SIGSEGV, SIGUSR1}) EXPECT_EQ(std::signal(number, SIG_DFL), handler);
}

TEST_F(Toolchain, KeepsTheHostsSignalStack) {
  stack_t before{}, after{};
  sigaltstack(nullptr, &before);
  link(objectOf("int answer() { return 0; }"));
  sigaltstack(nullptr, &after);
  EXPECT_EQ(after.ss_sp, before.ss_sp);
}

TEST_F(Toolchain, FreesWhatItAllocates) {
  const auto heapAfterBuilds = [&](int builds) {
    for (int i = 0; i < builds; ++i) link(objectOf("int answer() { return 0; }"));
    return static_cast<int64_t>(mallinfo2().uordblks);
  };
  // The allocator counts its caches of freed blocks as used, and they take some builds to fill.
  const int64_t warm = heapAfterBuilds(12);
  EXPECT_LT(heapAfterBuilds(10) - warm, 500'000);
}

TEST_F(Toolchain, BindsToTheVersionsOfAnOlderGlibc) {
  const std::string path = link(objectOf("void* answer() { double exp(double); return (void*)exp; }"));
  void* library = dlopen(path.c_str(), RTLD_NOW);
  const char* first = native().architecture == Architecture::AArch64 ? "GLIBC_2.17" : "GLIBC_2.2.5";
  EXPECT_EQ(reinterpret_cast<void* (*)()>(dlsym(library, "answer"))(), dlvsym(library, "exp", first));
  dlclose(library);
}

TEST_F(Toolchain, UsesWholeVectorsOnProcessorsThatPreferHalves) {
  const char* text = "using V [[gnu::vector_size(64)]] = float; void f(V* p) { p[0] += p[1]; }";
  EXPECT_THAT(compile({"unit", text, instructionSetsFor("skylake-avx512")[0]}, Product::Assembly),
              HasSubstr("zmm"));
  EXPECT_THAT(compile({"unit", text, instructionSetsFor("haswell")[0]}, Product::Assembly),
              Not(HasSubstr("zmm")));
}

TEST_F(Toolchain, CompilesOneLaneOfASharedEqualityForAvx512) {
  const Unit unit = {"unit", R"(
    #include "codegen_templates/cpu/vector.h"
    using namespace kn;
    template <class T, int N>
    Vec<T, N> root(const T* p) {
      const Vec<T, N> x = load<N>(p);
      const auto isZero = equal(x, splat<N>(T{0}));
      return select(isZero, splat<N>(T{0}), sqrt(select(isZero, splat<N>(T{1}), x)));
    }
    void lastOfARow(f64* p) { storeFirst(p, root<f64, 8>(p), 1); }
    void ofANarrowVector(f64* p) { storeFirst(p, root<f64, 2>(p), 1); }
    void firstOfASecondRegister(f32* p) { *p = root<f32, 32>(p)[16]; })",
                     instructionSetsFor("x86-64-v4").front()};
  EXPECT_THAT(compile(unit, Product::Assembly), HasSubstr("vsqrt"));
}

TEST(Cpu, NamesStandForLevels) {
  const std::pair<const char*, const char*> cases[] = {{"x86-64", "x86-64"},       {"x86-64-v2", "x86-64-v2"},
                                                       {"x86-64-v3", "x86-64-v3"}, {"x86-64-v4", "x86-64-v4"},
                                                       {"znver3", "x86-64-v3"},    {"aarch64", "armv8-a"}};
  for (const auto& [name, level] : cases) EXPECT_EQ(instructionSetsFor(name).front().name(), level);
  EXPECT_THROW(instructionSetsFor("i386"), OptionError);
}

}  // namespace
}  // namespace kiln::toolchain
