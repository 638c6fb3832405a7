// The public C++ API, through the shared libraries that are installed.

#include <gmock/gmock.h>
#include <kiln/compiler.h>

#include "tests/support/scratch_folder.h"

namespace kiln {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kText = R"(
  dim N
  const k = 2
  param w: f32[2] = 1
  state calls: i64
  export fn scale(x: f32[N, 2], shift: f32 = 0) -> (y, total) {
    update calls += 1
    y = k * x * w + shift
    return y, sum(y)
  }
  export fn count(dim T, first: u8) -> (y) { return arange(T) + i64(first) }
  export fn cube(dim T) -> (y) {
    a = random_uniform([T, T])
    return sum((a @ a) @ a)
  })";

auto fails(Fault fault, const std::string& words) {
  return testing::Throws<Exception>(testing::AllOf(testing::Property(&Exception::fault, fault),
                                                   testing::Property(&Exception::what, HasSubstr(words))));
}

template <class T>
std::vector<T> valuesOf(const Tensor& tensor) {
  return {tensor.as<T>().begin(), tensor.as<T>().end()};
}

class Api : public testing::Test {
 protected:
  Api() { setenv("KILN_CACHE_SIZE", "0", 1); }

  Model open(const OpenOptions& options = {}) {
    buildLibrary({"model.kiln", kText}, folder_ / "libm.so");
    return Model(folder_ / "libm.so", options);
  }

  ScratchFolder folder_;
  const float elements_[4] = {1, 2, 3, 4};
  const Tensor x_ = Tensor::view(elements_, {2, 2});
};

TEST_F(Api, BuildsALibraryWithRenamedExternalWeights) {
  Model trained = open();
  trained.setState("w", Tensor::view(elements_, {2}));
  trained.saveWeights(folder_ / "w.safetensors", {.paramsOnly = true});
  buildLibrary(
      {"other.kiln", "param gain: f32[2]\nexport fn f() {}"}, folder_ / "libother.so", {},
      {.weights = folder_ / "w.safetensors", .loading = {.renames = {"w=gain"}}, .externalWeights = true});
  EXPECT_THAT(valuesOf<float>(Model(folder_ / "libother.so").state("gain")), ElementsAre(1, 2));
  EXPECT_THAT([&] { Model(folder_ / "libother.so", {.weightsFile = folder_ / "w.safetensors"}); },
              fails(Fault::Input, "this is not a file that"));
}

TEST_F(Api, CompilesAStringAndCallsByName) {
  Model model = compile({"model.kiln", kText}, {.defines = {{"k", "10"}}});
  const std::vector<Tensor> results = model.call("scale", {{"shift", 0.5}, {"x", x_}});
  EXPECT_THAT(results[0].shape(), ElementsAre(2, 2));
  EXPECT_THAT(valuesOf<float>(results[0]), ElementsAre(10.5, 20.5, 30.5, 40.5));
  EXPECT_EQ(results[1].as<float>()[0], 102);
  EXPECT_THAT([&] { results[1].as<double>(); }, fails(Fault::Usage, "f32 cannot be read as f64"));

  Model moved = std::move(model);
  EXPECT_EQ(moved.call("scale", {{"x", results[0]}})[1].as<float>()[0], 1020);
  EXPECT_THAT(valuesOf<int64_t>(moved.call("count", {{"T", 2}, {"first", 7}})[0]), ElementsAre(7, 8));
}

TEST_F(Api, AnArgumentKeepsItsName) {
  std::string name = "x";
  const std::vector<Argument> arguments = {{name, x_}};
  name = "z";
  EXPECT_EQ(open().call("scale", arguments)[1].as<float>()[0], 20);
}

TEST_F(Api, ANegativeSizeIsWrongUsage) {
  EXPECT_THAT(([] { Tensor(DType::F32, {2, -1}); }), fails(Fault::Usage, "the shape [2, -1]"));
  EXPECT_THAT([&] { Tensor::view(elements_, {-1}); }, fails(Fault::Usage, "the shape [-1]"));
}

TEST_F(Api, AFailedCallSaysWhyAndChangesNothing) {
  Model model = open({.memoryBudget = 1 << 20});
  EXPECT_THAT([&] { model.call("absent"); }, fails(Fault::Usage, "name one of `scale`, `count`"));
  EXPECT_THAT([&] { model.call("scale"); }, fails(Fault::Usage, "no value is given for `x`"));
  EXPECT_THAT(([&] { model.call("scale", {{"x", x_}, {"x", x_}}); }), fails(Fault::Usage, "given twice"));
  EXPECT_THAT(([&] { model.call("scale", {{"x", x_}, {"z", 1}}); }), fails(Fault::Usage, "no argument `z`"));
  EXPECT_THAT(([&] { model.call("scale", {{"x", std::vector{1.0}}}); }), fails(Fault::Input, "is f32[N, 2]"));
  EXPECT_THAT(([&] { model.call("count", {{"T", 1}, {"first", 256}}); }), fails(Fault::Input, "value 256"));
  EXPECT_THAT(([&] { model.call("cube", {{"T", 5000}}); }), fails(Fault::Memory, "within the memory budget"));
  EXPECT_EQ(model.state("calls").as<int64_t>()[0], 0);
  EXPECT_EQ(model.call("scale", {{"x", x_}})[1].as<float>()[0], 20);
}

TEST_F(Api, StateIsAssignedSavedAndLoaded) {
  Model model = open();
  const double w[] = {3, 4};
  model.setState("w", Tensor::view(w, {2}));
  EXPECT_THAT(([&] { model.setState("w", x_); }), fails(Fault::Input, "the model's is [2]"));
  model.saveWeights(folder_ / "w.safetensors");

  Model other(folder_ / "libm.so");
  EXPECT_THAT(valuesOf<float>(other.state("w")), ElementsAre(1, 1));
  EXPECT_THAT(other.loadWeights(folder_ / "w.safetensors"), ElementsAre("w", "calls", "kiln.random"));
  EXPECT_THAT(valuesOf<float>(other.state("w")), ElementsAre(3, 4));
}

TEST_F(Api, ASeededModelTakesOnlyAStreamOfItsOwnSeed) {
  Model saved = open();
  const int64_t stream[] = {5, 7};
  saved.setState("kiln.random", Tensor::view(stream, {2}));
  saved.saveWeights(folder_ / "w.safetensors");
  const auto streamWith = [&](uint64_t seed) {
    Model model(folder_ / "libm.so", {.seed = seed});
    model.loadWeights(folder_ / "w.safetensors");
    return valuesOf<int64_t>(model.state("kiln.random"));
  };
  EXPECT_THAT(streamWith(0), ElementsAre(5, 7));
  EXPECT_THAT(streamWith(5), ElementsAre(5, 7));
  EXPECT_THAT(streamWith(6), ElementsAre(6, 0));
}

TEST_F(Api, NothingOverflowsAndNoModelIsOverwritten) {
  Model model = open();
  EXPECT_THAT(([&] { model.call("scale", {{"x", x_}, {"shift", 1e300}}); }),
              fails(Fault::Input, "too large for f32"));
  EXPECT_THAT([&] { model.saveWeights(folder_ / "libm.so"); }, fails(Fault::Usage, "saved as .safetensors"));
  const ModelSource source = {folder_ / "m.kiln", kText};
  EXPECT_THAT([&] { buildLibrary(source, source.path); }, fails(Fault::Usage, "would overwrite"));
}

TEST_F(Api, EveryFailureOfTheCompilerIsAnException) {
  const ModelSource wrong = {"wrong.kiln", "export fn f() -> (y) {\n  return absent\n}"};
  const ModelSource right = {"model.kiln", kText};
  EXPECT_THAT([&] { compile(wrong); }, fails(Fault::Input, "wrong.kiln:2:10: error: "));
  EXPECT_THAT([&] { compile(right, {.cpu = "z80"}); }, fails(Fault::Usage, "unknown CPU `z80`"));
  EXPECT_THAT([&] { buildLibrary(right, folder_ / "absent/libm.so"); }, fails(Fault::Input, "cannot write"));
  EXPECT_THAT([&] { Model(folder_ / "libabsent.so"); }, fails(Fault::Input, "libabsent.so"));
}

}  // namespace
}  // namespace kiln
