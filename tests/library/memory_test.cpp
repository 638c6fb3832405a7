#include <cstdlib>
#include <set>

#include "runtime/model/memory_plan.h"
#include "tests/library/built_model.h"

namespace kiln {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr uint64_t kMebibyte = 1 << 20;

struct CountingAllocator {
  int64_t heldBytes = 0;
  int requests = 0;
  int requestToRefuse = -1;

  kiln_allocator hooks() {
    return {[](void* context, size_t bytes, size_t alignment) -> void* {
              auto& self = *static_cast<CountingAllocator*>(context);
              void* memory = nullptr;
              if (self.requests++ == self.requestToRefuse || posix_memalign(&memory, alignment, bytes) != 0)
                return nullptr;
              self.heldBytes += bytes;
              return memory;
            },
            [](void* context, void* memory, size_t bytes) {
              static_cast<CountingAllocator*>(context)->heldBytes -= bytes;
              std::free(memory);
            },
            this};
  }
};

/// Gives n^4, and fails its check for n = 40.
constexpr const char* kSquare = R"(state calls: i64
  export fn f(one: f64, dim N) -> (y) {
    a = cumsum(eye(N) * one, 0)
    t = (a + a.T - eye(N)) @ full([N, N], one)
    update calls += 1
    y = sum(t * t)
    assert y != 40 ** 4, "forty"
    return y
  })";

kiln_status square(const Model& model, int64_t n, double& y) {
  const double one = 1;
  return model.call({n}, {&one}, {&y});
}

TEST(Memory, FailedCallsChangeNothing) {
  CountingAllocator allocator;
  const Model model(buildAndLoad(kSquare), {.memory_budget = kMebibyte, .allocator = allocator.hooks()});
  for (int round = 1; round <= 1000; ++round) {
    double y = -1;
    const int64_t before = allocator.heldBytes;
    ASSERT_EQ(square(model, 2000, y), KILN_OUT_OF_MEMORY);
    ASSERT_EQ(y, -1);
    ASSERT_THAT(model.error(), HasSubstr("model.kiln:3: 32000000 bytes"));
    ASSERT_EQ(square(model, 40, y), KILN_CHECK_FAILED);
    ASSERT_LE(allocator.heldBytes, before);
    ASSERT_EQ(square(model, 4, y), KILN_OK);
    ASSERT_EQ(y, 256);
    ASSERT_THAT(model.state<int64_t>("calls"), ElementsAre(round));
  }
}

TEST(Memory, EachAllocationMayFail) {
  const runtime::Library library = buildAndLoad(kSquare);
  for (int refused = 0; refused < 4; ++refused) {
    CountingAllocator allocator = {.requestToRefuse = refused};
    if (const Model model(library, {.allocator = allocator.hooks()}); refused == 0) {
      EXPECT_EQ(model.opened, KILN_OUT_OF_MEMORY);
    } else {
      int request = 0;
      for (const int64_t n : {100, 200, 300}) {
        double y = 0;
        if (++request == refused) {
          EXPECT_EQ(square(model, n, y), KILN_OUT_OF_MEMORY);
        }
        EXPECT_EQ(square(model, n, y), KILN_OK);
        EXPECT_EQ(y, n * n * n * n);
      }
      EXPECT_THAT(model.state<int64_t>("calls"), ElementsAre(3));
    }
    EXPECT_EQ(allocator.heldBytes, 0);
  }
}

TEST(Memory, TheWorkspaceIsKeptUntilItIsReleased) {
  CountingAllocator allocator;
  const Model model(buildAndLoad(kSquare), {.allocator = allocator.hooks()});
  const int64_t opened = allocator.heldBytes;
  double y = 0;
  for (const int64_t n : {100, 50, 100}) square(model, n, y);
  EXPECT_EQ(allocator.requests, 2);
  model.functions().release_workspace(model.handle);
  EXPECT_EQ(allocator.heldBytes, opened);
  EXPECT_EQ(square(model, 100, y), KILN_OK);
}

TEST(Memory, TheCallerMayOwnTheWorkspace) {
  CountingAllocator allocator;
  alignas(KILN_ALIGNMENT) static char workspace[kMebibyte];
  const Model model(
      buildAndLoad(kSquare),
      {.allocator = allocator.hooks(), .workspace = workspace, .workspace_bytes = sizeof workspace});
  double y = 0;
  EXPECT_EQ(square(model, 1000, y), KILN_OUT_OF_MEMORY);
  model.functions().release_workspace(model.handle);
  EXPECT_EQ(square(model, 50, y), KILN_OK);
  EXPECT_EQ(y, 50 * 50 * 50 * 50);
  EXPECT_EQ(allocator.requests, 1);
}

TEST(Memory, SizesHaveSixtyFourBits) {
  const Model model(
      buildAndLoad(R"(export fn f(dim N) -> (total) { return sum(arange(N)[:, None] * N + arange(N)) })"));
  int64_t total = 0;
  constexpr int64_t kElements = int64_t{46'400} * 46'400;
  ASSERT_EQ(model.call({46'400}, {}, {&total}), KILN_OK) << model.error();
  EXPECT_EQ(total, kElements / 2 * (kElements - 1));
}

TEST(Memory, ThePredictionIsExactAndEveryScheduleAgrees) {
  CompiledModel compiled({"model.kiln", R"(
    export fn f(w: f64[48, 48], dim T) -> (g) {
      h = eye(48)
      for t in range(T) { h = tanh(h @ w + 0.01) }
      return grad(sum(h), w)
    })"});
  const ScratchFolder folder;
  compiled.writeLibrary(folder / "libm.so");
  const runtime::Library library(folder / "libm.so");
  const kiln_descriptor& unbuilt = compiled.descriptor();
  const std::vector<double> w(48 * 48, 0.02);
  std::vector<double> stored;
  std::set<kiln_schedule> schedules;
  for (uint64_t budget = 32 * kMebibyte; !schedules.contains(KILN_SCHEDULE_BINOMIAL); budget -= budget / 3) {
    CountingAllocator allocator;
    const kiln_options options = {
        .size = sizeof options, .memory_budget = budget, .threads = 3, .allocator = allocator.hooks()};
    const runtime::MemoryPlan plan = runtime::planMemory(unbuilt, unbuilt.entries[0], options, {503});
    const Model model(library, options);
    const int64_t opened = allocator.heldBytes;
    std::vector<double> g(w.size());
    ASSERT_EQ(model.call({503}, {w.data()}, {g.data()}), KILN_OK) << model.error();
    EXPECT_EQ(allocator.heldBytes - opened, plan.report.workspace_bytes);
    schedules.insert(model.stats().loops[0].schedule);
    EXPECT_EQ(model.stats().loops[0].forward_steps, plan.loops[0].forward_steps);
    if (stored.empty()) stored = g;
    EXPECT_THAT(g, testing::Pointwise(testing::DoubleNear(1e-10), stored));
  }
  EXPECT_THAT(schedules, ElementsAre(KILN_SCHEDULE_STORE, KILN_SCHEDULE_EVERY, KILN_SCHEDULE_BINOMIAL));
}

}  // namespace
}  // namespace kiln
