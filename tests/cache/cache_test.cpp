#include <gmock/gmock.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>
#include <thread>

#include "compiler/cache/key.h"
#include "compiler/cache/store.h"
#include "compiler/cache/temporary_library.h"
#include "compiler/driver/compile.h"
#include "runtime/model/instance.h"
#include "tests/support/file_contents.h"
#include "tests/support/scratch_folder.h"

namespace kiln::cache {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

class Cache : public testing::Test {
 protected:
  Cache() {
    setenv("KILN_CACHE_DIR", cache_.c_str(), 1);
    unsetenv("KILN_CACHE_SIZE");
    writeContents(model_.path, "import \"k.kiln\"\nexport fn f() -> (y: i64) { return k }");
    fs::create_directory(folder_ / "include");
    writeContents(folder_ / "include/k.kiln", "const k = 2");
  }

  std::vector<fs::path> files() const { return {fs::directory_iterator(cache_), {}}; }
  fs::path fileOf(const std::string& key) const { return cache_ / (key + ".kiln-cache"); }
  static void age(const fs::path& file, std::chrono::minutes by) {
    fs::last_write_time(file, fs::last_write_time(file) - by);
  }

  int64_t answer(const ModelSource& source) const {
    const TemporaryLibrary library(source, {.includeDirectories = {folder_ / "include"}});
    runtime::Instance instance((runtime::Library(library.path())));
    runtime::Call call = instance.prepare(instance.descriptor().entries[0], {});
    instance.run(call);
    return call.results()[0].tensor.as<int64_t>()[0];
  }

  /// A file that holds the value.
  std::string holding(const std::string& value) const {
    std::string path = folder_ / ("value" + std::to_string(getpid()));
    writeContents(path, value);
    return path;
  }

  std::optional<std::string> lookUp(const Store& store, const std::string& key) const {
    return store.find(key, folder_ / "found") ? std::optional(readContents(folder_ / "found")) : std::nullopt;
  }

  ScratchFolder folder_;
  const fs::path cache_ = folder_ / "cache";
  const ModelSource model_ = {folder_ / "model.kiln"};
};

TEST_F(Cache, ASecondRunTakesWhatTheFirstLeft) {
  EXPECT_EQ(answer(model_), 2);
  ASSERT_EQ(files().size(), 1);
  EXPECT_EQ(fs::status(cache_).permissions(), fs::perms::owner_all);
  // Only a run that does not compile can give this library's answer.
  CompiledModel({"other.kiln", "export fn f() -> (y: i64) { return 9 }"}).writeLibrary(folder_ / "lib9.so");
  Store::fromEnvironment()->add(files()[0].stem(), folder_ / "lib9.so");
  EXPECT_EQ(answer(model_), 9);
  setenv("KILN_CACHE_SIZE", "0", 1);
  EXPECT_EQ(answer(model_), 2);
}

TEST_F(Cache, AnEditedOrNewlyHiddenImportIsSeen) {
  EXPECT_EQ(answer(model_), 2);
  const auto written = fs::last_write_time(folder_ / "include/k.kiln");
  writeContents(folder_ / "include/k.kiln", "const k = 3");
  fs::last_write_time(folder_ / "include/k.kiln", written);
  EXPECT_EQ(answer(model_), 3);
  writeContents(folder_ / "k.kiln", "const k = 4");
  EXPECT_EQ(answer(model_), 4);
}

TEST_F(Cache, EachOptionAndTheTextChangeTheKey) {
  const CompileOptions variations[] = {{},
                                       {.defines = {{"a", "1"}}},
                                       {.defines = {{"a", "2"}}},
                                       {.dims = {{"a", 1}}},
                                       {.includeDirectories = {"a", "b"}},
                                       {.includeDirectories = {"a\", \"b"}},
                                       {.cpu = "portable"},
                                       {.optimize = false},
                                       {.verify = true},
                                       {.target = "another"},
                                       {.allowTf32 = true},
                                       {.flushSubnormals = true},
                                       {.cudaArchitectures = {"sm_90"}}};
  std::set<std::string> keys = {keyOf({"m", "other"}, {}, {}).value(), keyOf({"n", "text"}, {}, {}).value()};
  for (const CompileOptions& options : variations) keys.insert(keyOf({"m", "text"}, {}, options).value());
  EXPECT_EQ(keys.size(), 2 + std::size(variations));
}

TEST_F(Cache, AModelFromAPipeIsReadOnce) {
  mkfifo((folder_ / "pipe").c_str(), 0600);
  const std::jthread writer(
      [&] { writeContents(folder_ / "pipe", "export fn f() -> (y: i64) { return 5 }"); });
  EXPECT_EQ(answer({folder_ / "pipe"}), 5);
}

TEST_F(Cache, DamageIsOnlyAMiss) {
  answer(model_);
  const fs::path file = files().at(0);
  const std::string whole = readContents(file);
  std::string flipped = whole;
  flipped[whole.size() / 2] ^= 1;
  for (const std::string& damaged : {std::string(), whole.substr(0, 5000), flipped}) {
    writeContents(file, damaged);
    EXPECT_EQ(answer(model_), 2);
    EXPECT_TRUE(readContents(file) == whole);
  }
  fs::remove(file);
  mkfifo(file.c_str(), 0600);
  EXPECT_EQ(answer(model_), 2);
  fs::remove_all(cache_);
  writeContents(cache_, "not a folder");
  EXPECT_EQ(answer(model_), 2);
}

TEST_F(Cache, TheLeastRecentlyUsedGoFirstAndOtherFilesStay) {
  const Store store(cache_, 2500);
  const std::string value(1000, 'x');
  store.add("old", holding(value));
  store.add("unused", holding(value));
  for (const char* name : {"notes.txt", ".kiln-1-0", ".kiln-2-0"}) writeContents(cache_ / name, value);
  for (const fs::path& file : {fileOf("old"), cache_ / "notes.txt", cache_ / ".kiln-1-0"}) age(file, 60min);
  age(fileOf("unused"), 30min);
  EXPECT_EQ(lookUp(store, "old"), value);
  store.add("new", holding(value));
  store.add("huge", holding(std::string(2500, 'x')));
  EXPECT_THAT(files(), testing::UnorderedElementsAre(fileOf("old"), fileOf("new"), cache_ / "notes.txt",
                                                     cache_ / ".kiln-2-0"));
}

TEST_F(Cache, WritersThatRaceAndAreKilledLeaveNoWrongValue) {
  const Store store(cache_, 300'000);
  const auto keyFor = [](int i) { return std::to_string(i % 5); };
  const auto valueFor = [](int i) { return std::string(100'000, static_cast<char>('a' + i % 5)); };
  for (int round = 0; round < 5; ++round) {
    pid_t writers[2];
    for (pid_t& writer : writers) {
      writer = fork();
      ASSERT_GE(writer, 0);
      if (writer != 0) continue;
      alarm(60);
      for (int i = 0;; ++i) store.add(keyFor(i), holding(valueFor(i)));
    }
    for (int i = 0, hits = 0; hits < 20; ++i) {
      const std::optional<std::string> found = lookUp(store, keyFor(i));
      hits += found.has_value();
      EXPECT_TRUE(!found || *found == valueFor(i));
    }
    for (const pid_t writer : writers) {
      kill(writer, SIGKILL);
      waitpid(writer, nullptr, 0);
    }
  }
  store.add("last", holding("value"));
  EXPECT_EQ(lookUp(store, "last"), "value");
}

}  // namespace
}  // namespace kiln::cache
