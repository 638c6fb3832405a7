// A library lives in someone else's process.

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <filesystem>
#include <list>
#include <optional>
#include <thread>

#include "tests/library/built_model.h"

namespace kiln {
namespace {

constexpr const char* kTotal = "dim N\nexport fn f(x: f64[N]) -> (y) { return sum(x / 3) }";

double sumOfThirds(const Model& model, int64_t count = 1'000'000) {
  const std::vector<double> threes(count, 3);
  double sum = 0;
  model.call({count}, {threes.data()}, {&sum});
  return sum;
}

int64_t threadCount() { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); }

TEST(Guest, SurvivesFork) {
  std::optional<Model> model(std::in_place, buildAndLoad(kTotal), kiln_options{.threads = 4});
  ASSERT_EQ(sumOfThirds(*model), 1e6);
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    const bool works = sumOfThirds(*model) == 1e6 && sumOfThirds(*model) == 1e6;
    model.reset();
    _exit(works ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(sumOfThirds(*model), 1e6);
}

TEST(Guest, OneThreadStartsNone) {
  const Model model(buildAndLoad(kTotal), {.threads = 1});
  const int64_t before = threadCount();
  EXPECT_EQ(sumOfThirds(model), 1e6);
  EXPECT_LE(threadCount(), before);
}

TEST(Guest, IsLoadedAndUnloadedRepeatedly) {
  const ScratchFolder folder;
  const std::string path = build(kTotal, folder / "libm.so");
  for (int round = 0; round < 20; ++round) {
    EXPECT_EQ(sumOfThirds(Model(runtime::Library(path), {.threads = 3}), 300'000), 3e5);
  }
  EXPECT_EQ(outputOf("grep -c " + path + " /proc/" + std::to_string(getpid()) + "/maps || true"), "0\n");
}

TEST(Guest, ModelsThatAreLoadedGloballyKeepTheirOwnCode) {
  const ScratchFolder folder;
  std::vector<std::unique_ptr<void, int (*)(void*)>> handles;
  std::list<Model> models;
  // Two even share their name, and so all of their symbols.
  for (const char* name : {"a", "b", "a"}) {
    const std::string k = std::to_string(models.size());
    const std::string path = build("export fn f(x: f64) -> (y) { return x + " + k + " }",
                                   folder / (k + ".so"), {}, {.name = name});
    ASSERT_TRUE(handles.emplace_back(dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL), dlclose));
    models.emplace_back(runtime::Library(path));
  }
  for (double expected = 3; const Model& model : models) {
    const double x = 3;
    double y = 0;
    model.call({}, {&x}, {&y});
    EXPECT_EQ(y, expected++);
  }
}

TEST(Guest, InstancesRunOnDifferentThreads) {
  const runtime::Library library = buildAndLoad(kTotal);
  std::vector<std::jthread> threads;
  for (int64_t count = 100'000; count < 100'004; ++count) {
    threads.emplace_back([&library, count] {
      const Model model(library, {.threads = 2});
      for (int round = 0; round < 10; ++round) EXPECT_EQ(sumOfThirds(model, count), count);
    });
  }
}

TEST(Guest, NeitherUsesNorChangesTheHostsFloatingPointMode) {
  const Model model(buildAndLoad(kTotal));
  const double one = 1;
  double third = 0;
  std::fesetround(FE_UPWARD);
  model.call({1}, {&one}, {&third});
  const int rounding = std::fegetround();
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(rounding, FE_UPWARD);
  EXPECT_EQ(third, 1.0 / 3);
  const volatile double subnormal = 1e-310;
  EXPECT_GT(subnormal * 1e300, 0);
}

}  // namespace
}  // namespace kiln
