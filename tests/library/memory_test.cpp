#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>
#include <set>

#include "runtime/model/memory_plan.h"
#include "tests/library/built_model.h"
#include "tests/library/counting_allocator.h"

namespace kiln {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr uint64_t kMebibyte = 1 << 20;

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

TEST(Memory, LongProductsIgnoreWhatTheWorkspaceHeld) {
  constexpr int kColumns = 8;
  const std::vector<double> coefficients = {1, -2, 3, -4, 5, -6, 7, -8};
  alignas(KILN_ALIGNMENT) static unsigned char workspace[kMebibyte];
  const Model model(buildAndLoad(R"(dim N
    export fn f(x: f64[N, 8], y: f64[N]) -> (gram, fitted) { return x.T @ x, solve(x.T @ x, x.T @ y) })"),
                    {.threads = 2, .workspace = workspace, .workspace_bytes = sizeof workspace});
  std::mt19937 random(1);
  // From 8,192 rows on, the sums are cut into runs, whose partial results lie in the workspace.
  for (const int64_t rows : {8191, 8192, 10'000}) {
    std::vector<double> x(rows * kColumns), y(rows), expectedGram(kColumns * kColumns);
    std::ranges::generate(x, [&] { return static_cast<int>(random() % 9) - 4; });  // So the sums are exact.
    for (int64_t row = 0; row < rows; ++row) {
      const double* features = &x[row * kColumns];
      y[row] = std::inner_product(coefficients.begin(), coefficients.end(), features, 0.0);
      for (int i = 0; i < kColumns * kColumns; ++i)
        expectedGram[i] += features[i / kColumns] * features[i % kColumns];
    }
    std::ranges::fill(workspace, 0xFF);
    for (const char* held : {"NaNs", "the last call's values"}) {
      SCOPED_TRACE(fmt::format("{} rows, on {}", rows, held));
      std::vector<double> gram(expectedGram.size(), NAN), fitted(kColumns, NAN);
      ASSERT_EQ(model.call({rows}, {x.data(), y.data()}, {gram.data(), fitted.data()}), KILN_OK)
          << model.error();
      EXPECT_EQ(gram, expectedGram);
      EXPECT_THAT(fitted, testing::Pointwise(testing::DoubleNear(1e-12), coefficients));
    }
  }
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

#ifdef KILN_SANITIZERS
constexpr const char* kHostSanitizers = KILN_SANITIZERS;
#else
constexpr const char* kHostSanitizers = "address";
#endif

TEST(Memory, TrainingIsUntouchedByOversizedExamplesAndRefusals) {
  const ScratchFolder folder;
  CompiledModel({"tests/library/models/variable_length.kiln"}).writeLibrary(folder / "libnet.so");
  EXPECT_EQ(outputOf(fmt::format(
                "{0} -fsanitize={2} -Wall -Wextra -Werror -I{1} tests/library/c/skip_oversized.c -L{1} -lnet "
                "-Wl,-rpath,{1} -o {1}program && {1}program",
                C_COMPILER, folder / "", kHostSanitizers)),
            "identical\n");
}

TEST(Memory, APlanForAShortageDoesNotOutliveIt) {
  const Model model(buildAndLoad(R"(export fn f(a: f64, dim T, dim B) -> (g) {
    y = arange(B) / B
    for t in range(T) { y = sin(a * y) + 0.01 * roll(y, 1, 0) }
    return grad(sum(y), a)
  })"),
                    {.threads = 1});
  const auto forwardSteps = [&] {
    const double a = 0.9;
    double g = 0;
    return model.call({300, 8000}, {&a}, {&g}) == KILN_OK ? model.stats().loops[0].forward_steps : -1;
  };
  int64_t usedPages = 0;
  std::ifstream("/proc/self/statm") >> usedPages;
  rlimit plentiful{};
  getrlimit(RLIMIT_AS, &plentiful);
  const rlimit tight = {usedPages * sysconf(_SC_PAGESIZE) + 8 * kMebibyte, plentiful.rlim_max};
  setrlimit(RLIMIT_AS, &tight);
  const int64_t inShortage = forwardSteps();
  setrlimit(RLIMIT_AS, &plentiful);
  EXPECT_GT(inShortage, 300);
  EXPECT_EQ(forwardSteps(), 300);
}

TEST(Memory, ALargeModelIsReportedWithoutBeingBuilt) {
  const CompiledModel compiled({"tests/library/models/voxels.kiln"});
  const kiln_descriptor& model = compiled.descriptor();
  int64_t parameters = 0;
  for (const kiln_layer& layer : std::span(model.layers, model.layer_count)) parameters += layer.parameters;
  EXPECT_EQ(parameters, 32'166'722);

  const kiln_options options = {.size = sizeof options, .memory_budget = 11 * 1024 * kMebibyte};
  const kiln_entry& train = model.entries[0];
  ASSERT_THAT(runtime::namesOf(runtime::dimsOf(train)), ElementsAre("V", "B"));
  const int64_t batch = runtime::largestDim(model, train, options, {5, 0}, 1, INT64_MAX).value_or(0);
  EXPECT_GE(batch, 200);
  const runtime::MemoryPlan largest = runtime::planMemory(model, train, options, {5, batch});
  EXPECT_EQ(largest.status, KILN_OK);
  EXPECT_LE(largest.report.workspace_bytes, options.memory_budget);
  EXPECT_EQ(runtime::planMemory(model, train, options, {5, batch + 1}).status, KILN_OUT_OF_MEMORY);
}

/// Room for tensors of any dtype. They read as ones if they are f64, and otherwise as zeros.
class Tensors {
 public:
  Tensors(std::span<const kiln_tensor> tensors, const runtime::Sizes& sizes) {
    for (const kiln_tensor& tensor : tensors) {
      const auto shape = sizes.shapeOf(tensor);
      const int64_t count = std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
      pointers_.push_back(elements_.emplace_back(count, tensor.dtype == KILN_F64 ? 1 : 0).data());
    }
  }

  void* const* pointers() const { return pointers_.data(); }

 private:
  std::vector<std::vector<double>> elements_;
  std::vector<void*> pointers_;
};

int64_t workspaceAllocated(const runtime::Library& library, int entryNumber, kiln_options options,
                           const runtime::Dims& dims) {
  CountingAllocator allocator;
  options.allocator = allocator.hooks();
  const Model model(library, options);
  const int64_t opened = allocator.heldBytes;
  const kiln_entry& entry = model.descriptor().entries[entryNumber];
  const runtime::Sizes sizes(model.descriptor(), entry, dims);
  const Tensors arguments(runtime::argumentsOf(entry), sizes);
  const Tensors results(runtime::resultsOf(entry), sizes);
  EXPECT_EQ(
      model.functions().call(model.handle, &entry, dims.data(), arguments.pointers(), results.pointers()),
      KILN_OK)
      << model.error();
  return allocator.heldBytes - opened;
}

std::vector<std::string> samplePaths() {
  std::vector<std::string> paths;
  std::error_code noFolder;  // Then GoogleTest fails the suite for being empty.
  for (const auto& file : std::filesystem::recursive_directory_iterator("samples", noFolder)) {
    if (file.path().extension() == ".kiln") paths.push_back(file.path());
  }
  std::ranges::sort(paths);
  return paths;
}

class SampleMemory : public testing::TestWithParam<std::string> {};

TEST_P(SampleMemory, ThePredictionIsExact) {
  CompiledModel compiled({GetParam()});
  const ScratchFolder folder;
  compiled.writeLibrary(folder / "libm.so");
  const runtime::Library library(folder / "libm.so");
  const kiln_descriptor& unbuilt = compiled.descriptor();
  for (int number = 0; number < unbuilt.entry_count; ++number) {
    const kiln_entry& entry = unbuilt.entries[number];
    for (const auto& [size, threads] : {std::pair(24, 1), {37, 3}, {70, 2}}) {
      SCOPED_TRACE(fmt::format("{} at {}", entry.name, size));
      runtime::Dims dims(entry.dim_count);
      std::iota(dims.begin(), dims.end(), size);
      kiln_options options = {.size = sizeof options, .threads = threads};
      const auto predict = [&] { return runtime::planMemory(unbuilt, entry, options, dims).report; };
      EXPECT_EQ(workspaceAllocated(library, number, options, dims), predict().workspace_bytes);
      options.memory_budget = predict().min_workspace_bytes;
      EXPECT_EQ(workspaceAllocated(library, number, options, dims), predict().workspace_bytes);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, SampleMemory, testing::ValuesIn(samplePaths()), [](const auto& sample) {
  return std::filesystem::path(sample.param).stem().string();
});

}  // namespace
}  // namespace kiln
