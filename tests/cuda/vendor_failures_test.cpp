// How NVIDIA's libraries are found, where their memory comes from, and what a call does without either.

#include <dlfcn.h>

#include <filesystem>
#include <fstream>

#include "codegen_templates/cuda/library_search.h"
#include "tests/cuda/gpu_fixture.h"

namespace kiln {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

/// It writes small state and a row of large state, and could do both before it calls the libraries.
constexpr const char* kCallsLibraries = R"(dim N
state calls: i64
state table: f32[300, 300]
export fn f(at: i64, dim N) -> (y) {
  update calls += 1
  update table[at] += 1
  a = eye(N, f32) * 4
  re, im = rfft(ones([16 * N], f32))
  return solve_triangular(cholesky(a), a)[0, 0] + re[0]
})";

class VendorFailures : public GpuFixture {
 protected:
  kiln_status call(const Model& model, int64_t size) {
    const int64_t at = 0;
    y_ = 0;
    const kiln_status status = model.call({size}, {&at}, {&y_});
    EXPECT_EQ(y_, status == KILN_OK ? 2 + 16 * size : 0);
    return status;
  }

  static void expectCalls(const Model& model, int64_t count) {
    EXPECT_THAT(model.state<int64_t>("calls"), ElementsAre(count));
    EXPECT_EQ(model.state<float>("table", size_t{300} * 300)[7], count);
  }

  float y_ = 0;
};

TEST_F(VendorFailures, ALibraryIsNeededOnlyByACallThatUsesIt) {
  using namespace kn::cuda;
  for (const NvidiaLibrary& library : {kCusolver, kCufft})
    if (LibrarySearch(library, 12040).handle()) GTEST_SKIP() << "CUDA 12 is installed";
  configure([](kiln_standin_config& config) { config.driver_version = 12040; });
  const Model model(buildForGpus(kCallsLibraries));
  EXPECT_EQ(call(model, 8), KILN_OK);
  EXPECT_EQ(call(model, 160), KILN_DEVICE_ERROR);
  EXPECT_THAT(model.error(),
              AllOf(HasSubstr("cannot load cu"), HasSubstr(".so.11: cannot open"), HasSubstr("-cu12`")));
  expectCalls(model, 1);
  configure([](kiln_standin_config& config) { config.driver_version = 13000; });
  EXPECT_EQ(call(model, 160), KILN_OK);
  expectCalls(model, 2);
}

TEST_F(VendorFailures, WorkAreasArePartOfThePlan) {
  const runtime::Library library = buildForGpus(R"(dim N
    export fn f(at: i64, dim N) -> (y) {
      w, V = eigh(eye(N, f32) * (2 + 16 * N))
      return w[at]
    })");
  const Model model(library);
  EXPECT_EQ(call(model, 8), KILN_OK);
  EXPECT_EQ(counters().solver_handles, 0);
  const int64_t allocations = counters().allocations;
  EXPECT_EQ(call(model, 130), KILN_OK);
  EXPECT_EQ(counters().allocations, allocations);
  const uint64_t planned = model.stats().workspace_bytes;
  EXPECT_GT(planned, 5 * 130 * 130 * sizeof(float));

  const Model tight(library, {.memory_budget = planned / 2});
  EXPECT_EQ(call(tight, 130), KILN_OUT_OF_MEMORY);
  EXPECT_THAT(tight.error(), HasSubstr("cusolver_work"));
  EXPECT_EQ(call(tight, 12), KILN_OK);
}

TEST_F(VendorFailures, ALargerWorkAreaIsAllocatedOrFailsTheCall) {
  const Model model(buildForGpus(kCallsLibraries));
  EXPECT_EQ(call(model, 160), KILN_OK);
  const kiln_standin_counters before = counters();
  configure([](kiln_standin_config& config) {
    config.memory_bytes = 16 << 20;
    config.extra_work_bytes = 32 << 20;
  });
  EXPECT_EQ(call(model, 144), KILN_OUT_OF_MEMORY);
  EXPECT_THAT(model.error(), HasSubstr("beside the workspace"));
  EXPECT_LE(counters().allocated_bytes, before.allocated_bytes);
  expectCalls(model, 1);

  configure([](kiln_standin_config& config) { config.extra_work_bytes = 1 << 20; });
  for (const int64_t size : {150, 160, 150}) EXPECT_EQ(call(model, size), KILN_OK) << model.error();
  EXPECT_EQ(counters().allocations, before.allocations + 1);
  expectCalls(model, 4);
}

TEST_F(VendorFailures, AnyFunctionOfTheLibrariesMayFail) {
  constexpr int kOutOfMemory = 2;
  const runtime::Library library = buildForGpus(kCallsLibraries);
  for (const auto& [function, status] : {std::pair("cusolverDnCreate", "CUSOLVER_STATUS_ALLOC_FAILED"),
                                         {"cusolverDnSetStream", "CUSOLVER_STATUS_ALLOC_FAILED"},
                                         {"cusolverDnSpotrf_bufferSize", "CUSOLVER_STATUS_ALLOC_FAILED"},
                                         {"cusolverDnSpotrf", "CUSOLVER_STATUS_ALLOC_FAILED"},
                                         {"cublasCreate_v2", "the resource allocation failed"},
                                         {"cublasSetStream_v2", "the resource allocation failed"},
                                         {"cublasStrsm_v2_64", "the resource allocation failed"},
                                         {"cufftCreate", "CUFFT_ALLOC_FAILED"},
                                         {"cufftMakePlanMany64", "CUFFT_ALLOC_FAILED"},
                                         {"cufftSetWorkArea", "CUFFT_ALLOC_FAILED"},
                                         {"cufftExecC2C", "CUFFT_ALLOC_FAILED"}}) {
    SCOPED_TRACE(function);
    const Model model(library);
    configure([&](kiln_standin_config& config) {
      config.fail_function = function;
      config.fail_call = 1;
      config.fail_status = kOutOfMemory;
    });
    EXPECT_EQ(call(model, 130), KILN_OUT_OF_MEMORY);
    EXPECT_THAT(model.error(), AllOf(HasSubstr(function), HasSubstr(status)));
    expectCalls(model, 0);
    EXPECT_EQ(call(model, 130), KILN_OK);
    expectCalls(model, 1);
  }
}

/// Seeks a library that no machine has, of which it makes copies.
class LibrarySearching : public testing::Test {
 protected:
  static constexpr kn::cuda::NvidiaLibrary kMadeUp = {"cuMADEUP", "libkilnmadeup.so.13",
                                                      "libkilnmadeup.so.12", "made-up"};

  ~LibrarySearching() override {
    for (const auto& [name, value] : variables_) value ? setenv(name, value->c_str(), 1) : unsetenv(name);
  }

  void set(const char* name, const std::string& value) {
    const char* old = getenv(name);
    variables_.emplace(name, old ? std::optional<std::string>(old) : std::nullopt);
    setenv(name, value.c_str(), 1);
  }

  std::filesystem::path fileAt(const std::string& path) const {
    const std::filesystem::path file = root_ + path;
    std::filesystem::create_directories(file.parent_path());
    return file;
  }

  /// Links to a stand-in, and gives its handle.
  void* install(const std::string& path, const std::string& standin = "libcufft.so.12") const {
    const std::string target = KILN_STANDIN_FOLDER "/" + standin;
    std::filesystem::create_symlink(target, fileAt(path));
    return dlopen(target.c_str(), RTLD_NOW);
  }

  static void* find(int driver = kn::cuda::kAnyDriver) {
    return kn::cuda::LibrarySearch(kMadeUp, driver).handle();
  }

  ScratchFolder folder_;
  std::string root_ = folder_ / "my [own] *folder";
  std::map<const char*, std::optional<std::string>> variables_;
};

TEST_F(LibrarySearching, LooksInToolkitsAndInPythonsPackages) {
  for (const auto& [variable, folder] : {std::pair("CUDA_HOME", "/lib64/"),
                                         {"CUDA_PATH", "/lib/"},
                                         {"CONDA_PREFIX", "/lib/"},
                                         {"VIRTUAL_ENV", "/lib/python3.12/site-packages/nvidia/cu13/lib/"},
                                         {"HOME", "/.local/lib/python3.9/site-packages/nvidia/madeup/lib/"},
                                         {"PYTHONPATH", "/nvidia/cu13/lib/"}}) {
    SCOPED_TRACE(variable);
    const std::string own = std::string("/") + variable;
    void* installed = install(own + folder + kMadeUp.ofCuda13);
    EXPECT_EQ(find(), nullptr);
    set(variable, (own == "/PYTHONPATH" ? "/nowhere::" : "") + root_ + own);
    EXPECT_EQ(find(), installed);
    set(variable, "");
  }
}

TEST_F(LibrarySearching, TakesTheNewestThatTheDriverRuns) {
  set("CUDA_HOME", root_);
  void* newer = install("/lib/libkilnmadeup.so.13");
  EXPECT_EQ(find(12090), nullptr);
  void* older = install("/lib/libkilnmadeup.so.12", "libcusolver.so.12");
  EXPECT_EQ(find(12090), older);
  EXPECT_EQ(find(13000), newer);
}

TEST_F(LibrarySearching, ReportsTheFirstCopyThatWouldNotLoad) {
  set("CUDA_HOME", root_);
  for (const char* path : {"/lib64/libkilnmadeup.so.13", "/lib/libkilnmadeup.so.13"})
    std::ofstream(fileAt(path)) << "cut";
  char advice[1024];
  kn::cuda::LibrarySearch(kMadeUp, 13000).explain(kn::Text(advice));
  EXPECT_THAT(advice, AllOf(HasSubstr("/lib64/libkilnmadeup.so.13: file too short"),
                            HasSubstr("pip install made-up`"), Not(HasSubstr("No such file"))));
}

}  // namespace
}  // namespace kiln
