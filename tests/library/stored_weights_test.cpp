// Weights that are baked in or external, and that instances share.

#include <fmt/core.h>
#include <sys/stat.h>

#include <filesystem>
#include <numeric>
#include <thread>

#include "compiler/toolchain/payload.h"
#include "runtime/error.h"
#include "runtime/files/tensor_file.h"
#include "runtime/model/weights.h"
#include "tests/library/built_model.h"
#include "tests/library/counting_allocator.h"
#include "tests/support/file_contents.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

/// So many elements are added to a library after it is linked.
constexpr int64_t kLongTable = toolchain::Payload::kAlignment / sizeof(int32_t) + 3;

std::vector<int32_t> countFrom(int32_t first, int64_t count) {
  std::vector<int32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

/// `table` counts from `first`. So does `tally`, which an entry updates.
std::string buildTable(const std::string& path, int64_t count, bool isExternal, int32_t first = 0) {
  const auto numbers = [=](const ByteSink& sink) {
    const std::vector<int32_t> elements = countFrom(first, count);
    sink({reinterpret_cast<const char*>(elements.data()), count * sizeof(int32_t)});
  };
  return build(fmt::format(R"(
      state odd: u8[3] = 7
      state table: i32[{0}]
      state tally: i32[{0}]
      export fn at(i: i64) -> (y) {{
        update tally[i] += 1
        return table[i]
      }})",
                           count),
               path, {},
               {.weights = {{"table", numbers}, {"tally", numbers}}, .externalWeights = isExternal});
}

int32_t elementAt(const Model& model, int64_t place) {
  int32_t element = -1;
  EXPECT_EQ(model.call({}, {&place}, {&element}), KILN_OK) << model.error();
  return element;
}

kiln_status writeTable(const Model& model, const std::vector<int32_t>& table) {
  return model.functions().write_state(model.handle, "table", table.data(), table.size() * sizeof(int32_t));
}

int mappingsOf(const std::string& path) {
  int count = 0;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) count += line.find(path) != std::string::npos;
  return count;
}

class SharedWeights : public testing::TestWithParam<std::tuple<int64_t, bool>> {};

TEST_P(SharedWeights, AreCopiedOnlyForTheInstanceThatWritesThem) {
  const auto [count, isExternal] = GetParam();
  const ScratchFolder folder;
  const runtime::Library library(buildTable(folder / "libtable.so", count, isExternal));
  const std::vector<int32_t> stored = countFrom(0, count), other = countFrom(5, count);
  CountingAllocator allocator = {.requestToRefuse = 1};
  {
    const Model writer(library, {.allocator = allocator.hooks()}), reader(library);
    const int64_t opened = allocator.heldBytes;
    EXPECT_EQ(writeTable(writer, stored), KILN_OK);
    EXPECT_EQ(writeTable(writer, other), KILN_OUT_OF_MEMORY);
    EXPECT_THAT(writer.error(), HasSubstr("`table` is shared"));
    EXPECT_TRUE(writer.state<int32_t>("table", count) == stored);
    EXPECT_EQ(writeTable(writer, other), KILN_OK);
    EXPECT_EQ(allocator.heldBytes - opened, count * sizeof(int32_t));

    EXPECT_EQ(elementAt(writer, count - 1), count + 4);
    EXPECT_EQ(elementAt(reader, count - 1), count - 1);
    EXPECT_EQ(writer.state<int32_t>("tally", count).back(), count);
    EXPECT_TRUE(reader.state<int32_t>("table", count) == stored);
    EXPECT_THAT(reader.state<uint8_t>("odd", 3), testing::Each(7));
    EXPECT_TRUE(Model(library).state<int32_t>("tally", count) == stored);
  }
  EXPECT_EQ(allocator.heldBytes, 0);
}

INSTANTIATE_TEST_SUITE_P(Sizes, SharedWeights,
                         testing::Combine(testing::Values(1024, kLongTable), testing::Bool()));

TEST(StoredWeights, OfLessThanAPageAreTheInstancesOwn) {
  CountingAllocator allocator = {.requestToRefuse = 1};
  const Model model(runtime::Library(buildTable(ScratchFolder() / "libtable.so", 1023, false)),
                    {.allocator = allocator.hooks()});
  EXPECT_EQ(writeTable(model, countFrom(5, 1023)), KILN_OK);
}

TEST(StoredWeights, AreReadAndWrittenInParts) {
  const Model model(runtime::Library(buildTable(ScratchFolder() / "libtable.so", 2000, false)));
  const kiln_functions& functions = model.functions();
  int32_t part[3] = {-1, -2};
  EXPECT_EQ(functions.write_state_part(model.handle, "table", 7992, part, 8), KILN_OK);
  EXPECT_EQ(functions.read_state_part(model.handle, "table", 7988, part, 12), KILN_OK);
  EXPECT_THAT(part, testing::ElementsAre(1997, -1, -2));
  EXPECT_EQ(functions.write_state_part(model.handle, "table", 7992, part, 12), KILN_INVALID_ARGUMENT);
  EXPECT_EQ(model.error(), "`table` has 8000 bytes, so no 12 from byte 7992");
  EXPECT_EQ(functions.read_state_part(model.handle, "table", SIZE_MAX, part, 4), KILN_INVALID_ARGUMENT);
  EXPECT_EQ(functions.read_state_part(model.handle, "table", 0, nullptr, 4), KILN_INVALID_ARGUMENT);
}

TEST(StoredWeights, ServeAProgramThatIsMovedWithThem) {
  for (const std::string library : {"libtable.so", "libtable.a"}) {
    for (const bool isExternal : {false, true}) {
      const ScratchFolder folder;
      fs::create_directory(folder / "first");
      buildTable(folder / ("first/" + library), kLongTable, isExternal);
      EXPECT_EQ(outputOf(fmt::format(
                    "{0} -I{1}first tests/library/c/stored_weights.c {1}first/{2} -lm -o {1}first/program && "
                    "cd {1} && mv first moved && cd moved && strip -S {2} && LD_LIBRARY_PATH=. ./program",
                    C_COMPILER, folder / "", library)),
                "1000\n")
          << library << isExternal;
    }
  }
}

class ExternalWeights : public testing::Test {
 protected:
  std::string refusal(const char* path = nullptr) const {
    const Model model(library_, {.weights_file = path});
    EXPECT_EQ(model.opened, KILN_INVALID_ARGUMENT);
    return model.error();
  }

  ScratchFolder folder_;
  const runtime::Library library_{buildTable(folder_ / "libtable.so", 2000, true)};
  const std::string path_ = folder_ / "table.weights";
};

TEST_F(ExternalWeights, AreMappedOnceForAsLongAsAnInstanceIsOpen) {
  std::vector<std::jthread> threads;
  threads.reserve(3);
  for (int i = 0; i < 3; ++i) {
    threads.emplace_back([&] {
      for (int round = 0; round < 50; ++round) EXPECT_EQ(elementAt(Model(library_), 1999), 1999);
    });
  }
  threads.clear();
  EXPECT_EQ(mappingsOf(path_), 0);
  const Model first(library_), second(library_);
  EXPECT_EQ(mappingsOf(path_), 1);
}

TEST_F(ExternalWeights, ThatAreMissingOrWrongAreRefused) {
  const std::string whole = readContents(path_), elsewhere = folder_ / "elsewhere";
  fs::rename(path_, elsewhere);
  EXPECT_THAT(refusal(),
              HasSubstr("table.weights: No such file or directory; keep that file beside the library"));
  EXPECT_EQ(elementAt(Model(library_, {.weights_file = elsewhere.c_str()}), 3), 3);

  const std::pair<std::string, const char*> faults[] = {
      {whole.substr(0, whole.size() - 1), "cut short"},
      {whole + '\n', "damaged"},
      {whole.substr(0, 4096) + std::string(whole.size() - 4096, '\0'), "damaged"},
      {"", "this is not a file that"},
      {std::string(whole.size(), 'x'), "this is not a file that"}};
  for (const auto& [contents, message] : faults) {
    writeContents(path_, contents);
    EXPECT_THAT(refusal(), HasSubstr(message));
  }
  mkfifo((folder_ / "pipe").c_str(), 0600);
  for (const char* name : {"pipe", "."})
    EXPECT_THAT(refusal((folder_ / name).c_str()), HasSubstr("this is not a file that"));

  const Model baked(buildAndLoad("export fn f() {}"), {.weights_file = elsewhere.c_str()});
  EXPECT_THAT(baked.error(), HasSubstr("takes no `weights_file`"));
}

TEST_F(ExternalWeights, StayAsTheyWereForAnOpenInstanceAfterARebuild) {
  const Model before(library_);
  const runtime::Library rebuilt(buildTable(folder_ / "libtable.so", 2000, true, 100));
  EXPECT_EQ(elementAt(before, 1999), 1999);
  EXPECT_EQ(elementAt(Model(rebuilt), 1999), 2099);
  EXPECT_THAT(refusal(), HasSubstr("it is from another build"));
}

TEST_F(ExternalWeights, ReplaceNoOtherFileAndOutlastAFailedBuild) {
  const std::string before = readContents(path_);
  writeContents(folder_ / "mine.weights", "notes");
  EXPECT_THROW(buildTable(folder_ / "libmine.so", 1, true), OptionError);
  EXPECT_EQ(readContents(folder_ / "mine.weights"), "notes");
  const auto tooShort = [](const ByteSink& sink) { sink("123"); };
  EXPECT_THROW(build("param w: f32\nexport fn f() {}", folder_ / "libtable.so", {},
                     {.weights = {{"w", tooShort}}, .externalWeights = true}),
               OptionError);
  EXPECT_EQ(readContents(path_), before);
}

TEST(LoadedWeights, AreUndoneIfTheFileFailsHalfway) {
  for (const int64_t count : {int64_t{5}, int64_t{5'000'000}}) {
    const ScratchFolder folder;
    const std::string path = folder / "w.safetensors";
    runtime::Instance other{runtime::Library(buildTable(folder / "libother.so", count, false, 100))};
    runtime::AtomicFile file(path);
    saveWeights(file, other, runtime::SaveScope::Everything);
    file.commit();

    runtime::Instance instance{runtime::Library(buildTable(folder / "libm.so", count, false))};
    const runtime::Archive archive = runtime::openArchive(path);
    const auto weights = matchWeights(instance.descriptor(), archive, runtime::WeightMatch::Complete);
    fs::resize_file(path, fs::file_size(path) - 8);
    std::vector<runtime::StoredWeight> large = {weights[1], weights[2]};
    EXPECT_THROW(loadWeights(instance, large, true), runtime::Error);
    for (const runtime::StoredWeight& weight : large)
      EXPECT_TRUE(std::ranges::equal(instance.readState(*weight.state).as<int32_t>(), countFrom(0, count)));
  }
}

}  // namespace
}  // namespace kiln
