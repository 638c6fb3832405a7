#include "codegen_templates/library/machine.h"

#include <gtest/gtest.h>

#include "tests/support/file_contents.h"
#include "tests/support/scratch_folder.h"

namespace kiln {
namespace {

using kn::machine::kUnlimited;

int64_t measureGroup(int64_t (*measure)(const char*),
                     std::initializer_list<std::pair<const char*, const char*>> files) {
  const ScratchFolder folder;
  for (const auto& [name, contents] : files) writeContents(folder / name, contents);
  return measure((folder / "").c_str());
}

TEST(ControlGroups, CachedFilesCountAsRoom) {
  EXPECT_EQ(measureGroup(kn::machine::roomInVersion2Group,
                         {{"memory.max", "1000\n"},
                          {"memory.current", "900\n"},
                          {"memory.stat", "anon 600\ninactive_file 200\nactive_file 100\n"}}),
            400);
  EXPECT_EQ(
      measureGroup(kn::machine::roomInVersion1Group,
                   {{"memory.limit_in_bytes", "1000\n"},
                    {"memory.usage_in_bytes", "900\n"},
                    {"memory.stat", "inactive_file 1\ntotal_inactive_file 200\ntotal_active_file 100\n"}}),
      400);
}

TEST(ControlGroups, TheLowerOfTheHardLimitAndTheThrottleCounts) {
  const auto room = [](const char* max, const char* high) {
    return measureGroup(kn::machine::roomInVersion2Group,
                        {{"memory.max", max}, {"memory.high", high}, {"memory.current", "100\n"}});
  };
  EXPECT_EQ(room("max\n", "700\n"), 600);
  EXPECT_EQ(room("1000\n", "700\n"), 600);
  EXPECT_EQ(room("500\n", "700\n"), 400);
  EXPECT_EQ(room("500\n", "max\n"), 400);
}

TEST(ControlGroups, EverySpellingOfNoLimitIsRead) {
  EXPECT_EQ(measureGroup(kn::machine::roomInVersion2Group, {}), kUnlimited);
  EXPECT_EQ(measureGroup(kn::machine::roomInVersion2Group, {{"memory.max", "max\n"}}), kUnlimited);
  EXPECT_EQ(
      measureGroup(kn::machine::roomInVersion1Group, {{"memory.limit_in_bytes", "9223372036854771712\n"}}),
      kUnlimited);
  EXPECT_EQ(measureGroup(kn::machine::cpusInVersion2Group, {{"cpu.max", "max 100000\n"}}), kUnlimited);
  EXPECT_EQ(measureGroup(kn::machine::cpusInVersion1Group,
                         {{"cpu.cfs_quota_us", "-1\n"}, {"cpu.cfs_period_us", "100000\n"}}),
            kUnlimited);
}

TEST(ControlGroups, AQuotaRoundsUpToWholeCpus) {
  EXPECT_EQ(measureGroup(kn::machine::cpusInVersion2Group, {{"cpu.max", "250000 100000\n"}}), 3);
}

}  // namespace
}  // namespace kiln
