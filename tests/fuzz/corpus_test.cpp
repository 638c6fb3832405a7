// Replays each fuzzer's corpus: the seeds, and each input that ever found a fault.

#include <gtest/gtest.h>

#include <filesystem>

#include "tests/fuzz/targets.h"
#include "tests/support/file_contents.h"

namespace kiln::fuzz {
namespace {

void replay(const std::string& folder, bool (*target)(std::string_view)) {
  int count = 0;
  for (const auto& file : std::filesystem::directory_iterator("tests/fuzz/corpus/" + folder)) {
    const bool isRefused = file.path().filename().string().starts_with("refused_");
    EXPECT_NE(target(readContents(file.path())), isRefused) << file.path();
    ++count;
  }
  EXPECT_GT(count, 0);
}

TEST(Corpus, Language) { replay("language", language); }
TEST(Corpus, Npy) { replay("npy", npy); }
TEST(Corpus, Safetensors) { replay("safetensors", safetensors); }
TEST(Corpus, Csv) { replay("csv", csv); }
TEST(Corpus, Idx) { replay("idx", idx); }

}  // namespace
}  // namespace kiln::fuzz
