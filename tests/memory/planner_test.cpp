#include <gmock/gmock.h>
#include <sys/resource.h>

#include "compiler/report/description.h"

namespace kiln::report {
namespace {

using testing::HasSubstr;

constexpr int64_t kMebibyte = 1 << 20;
constexpr int64_t kMatrix = 180'032;

struct Plan {
  kiln_status status;
  kiln_memory_report report;
  kiln_loop_report loops[2];
};

/// An entry with loops of N steps that each carry a matrix, and with scratch for each worker.
class Planner : public testing::Test {
 protected:
  Planner() : function_(module_.functions.emplace_back()) {
    function_.name = "f";
    function_.span = {&source_, 0, 1};
    function_.dims = {{"N"}};
    addBuffer(4 * kMatrix, "working");
    addBuffer(ir::Size::symbol(ir::kWorkersSymbol) * 64 * 1024, "scratch");
  }

  void addBuffer(const ir::Size& bytes, const std::string& name) {
    layout_.workspace.buffers.push_back({.type = {ir::DType::U8, {bytes}}, .name = name});
  }

  void addLoop(const ir::Size& carryBytes, ir::CheckpointPin pin = {}) {
    const std::string segment = function_.graph.newSymbol("segment");
    const std::string slots = function_.graph.newSymbol("slots");
    function_.tapes.push_back({{}, ir::Size::symbol("N"), carryBytes, carryBytes, pin, segment, slots, 1});
    addBuffer(ir::Size::symbol(segment) * carryBytes, "tape");
    addBuffer(ir::Size::symbol(slots) * carryBytes, "snapshots");
  }

  Plan plan(int64_t steps, int64_t budget, int threads = 1) {
    const Description description(module_, {&layout_}, {});
    const kiln_descriptor& model = description.descriptor();
    const kiln_options options = {
        .size = sizeof options, .memory_budget = static_cast<uint64_t>(budget), .threads = threads};
    Plan plan{};
    plan.report = {.size = sizeof plan.report, .loops = plan.loops};
    plan.status = model.functions->plan_memory(&model, model.entries, &options, &steps, &plan.report);
    return plan;
  }

  SourceFile source_{"model.kiln", "text"};
  ir::Module module_;
  ir::Function& function_;
  schedule::EntryLayout layout_;
};

TEST_F(Planner, StoresEveryStepIfThatFitsExactly) {
  addLoop(kMatrix);
  const int64_t whole = plan(1000, 1000 * kMebibyte).report.workspace_bytes;
  EXPECT_EQ(plan(1000, whole).loops[0].schedule, KILN_SCHEDULE_STORE);
  EXPECT_EQ(plan(1000, whole - 1).loops[0].schedule, KILN_SCHEDULE_EVERY);
  EXPECT_LT(plan(1000, whole - 1).report.workspace_bytes, whole / 10);
}

TEST_F(Planner, TradesStepsForMemory) {
  addLoop(kMatrix);
  constexpr int64_t kSteps = 65530;
  const Plan roomy = plan(kSteps, 128 * kMebibyte);
  EXPECT_EQ(roomy.loops[0].schedule, KILN_SCHEDULE_EVERY);
  EXPECT_LE(roomy.loops[0].forward_steps, 2 * kSteps);
  const Plan tight = plan(kSteps, 8 * kMebibyte);
  EXPECT_EQ(tight.loops[0].schedule, KILN_SCHEDULE_BINOMIAL);
  EXPECT_LE(tight.loops[0].forward_steps, 5 * kSteps);
  EXPECT_LE(tight.report.workspace_bytes, 8 * kMebibyte);
}

TEST_F(Planner, TheLeastBudgetIsExact) {
  addLoop(kMatrix);
  addLoop(640);
  for (const int64_t steps : {0, 1, 2, 3, 1000}) {
    const int64_t least = plan(steps, 1).report.min_workspace_bytes;
    EXPECT_EQ(plan(steps, least, 8).status, KILN_OK);
    EXPECT_EQ(plan(steps, least - 1, 8).status, KILN_OUT_OF_MEMORY);
  }
}

TEST_F(Planner, TheLargerLoopGivesWayFirst) {
  addLoop(kMatrix);
  addLoop(640);
  const Plan both = plan(1000, 20 * kMebibyte);
  EXPECT_EQ(both.loops[0].schedule, KILN_SCHEDULE_EVERY);
  EXPECT_EQ(both.loops[1].schedule, KILN_SCHEDULE_STORE);
}

TEST_F(Planner, HonoursPins) {
  addLoop(640, {.every = 100});
  addLoop(640, {.slots = 20});
  const Plan pinned = plan(1001, 1000 * kMebibyte);
  EXPECT_THAT(pinned.loops[0], testing::FieldsAre(testing::_, KILN_SCHEDULE_EVERY, 1001, 100, 10, 2001));
  EXPECT_THAT(pinned.loops[1],
              testing::FieldsAre(testing::_, KILN_SCHEDULE_BINOMIAL, 1001, 1, 20, testing::_));
  EXPECT_EQ(pinned.report.min_workspace_bytes, pinned.report.workspace_bytes);
}

TEST_F(Planner, ThreadsNeverChangeTheSchedule) {
  addLoop(kMatrix);
  for (int64_t budget = 2 * kMebibyte; budget < 300 * kMebibyte; budget += budget / 3) {
    const Plan many = plan(1000, budget, 64);
    EXPECT_LE(many.report.workspace_bytes, budget);
    EXPECT_TRUE(many.report.threads == 64 || many.report.workspace_bytes + 64 * 1024 > budget);
    EXPECT_EQ(many.loops[0].forward_steps, plan(1000, budget).loops[0].forward_steps);
  }
}

TEST_F(Planner, ChunksShrinkBeforeALoopIsReplayed) {
  addLoop(640);
  addBuffer(ir::Size::symbol(ir::kQuotaSymbol), "chunk");
  EXPECT_EQ(plan(1000, 3 * kMebibyte).loops[0].schedule, KILN_SCHEDULE_STORE);
}

TEST_F(Planner, ATapeMayFollowTheSizeOfAChunk) {
  const int64_t withoutTape = plan(10, 1000 * kMebibyte).report.workspace_bytes;
  addLoop(ir::minimum(ir::Size::symbol(ir::kQuotaSymbol), 6400));
  EXPECT_EQ(plan(10, 1000 * kMebibyte).report.workspace_bytes, withoutTape + 10 * 6400);
}

TEST_F(Planner, CopesWithAnyNumberOfSteps) {
  addLoop(kMatrix);
  const Plan huge = plan(INT64_MAX - 1, 64 * kMebibyte);
  EXPECT_EQ(huge.status, KILN_OK);
  EXPECT_EQ(huge.loops[0].forward_steps, INT64_MAX);
  EXPECT_EQ(plan(-1, kMebibyte).status, KILN_INVALID_ARGUMENT);
}

TEST_F(Planner, SaysWhatWasNeededAndWhatWouldFit) {
  addBuffer(ir::Size::symbol("N") * 1024, "rows");
  EXPECT_STREQ(
      plan(4096, kMebibyte).report.message,
      "out of memory: `f` with N=4096 needs a workspace of 4979968 bytes (4.7 MiB), but 1048576 bytes "
      "(1.0 MiB) are available within the memory budget\n"
      "model.kiln:1 sets the floor: it holds 4979968 bytes (4.7 MiB) at the peak\n"
      "The largest buffers:\n"
      "  model.kiln:1: 4194304 bytes (4.0 MiB), u8[4194304] rows\n"
      "  model.kiln:1: 720128 bytes (703.3 KiB), u8[720128] working\n"
      "  model.kiln:1: 65536 bytes (64.0 KiB), u8[65536] scratch\n"
      "It would fit with N=256");
  EXPECT_THAT(plan(INT64_MAX / 2, kMebibyte).report.message, HasSubstr("overflows"));
}

TEST_F(Planner, TheDefaultBudgetFollowsTheAddressSpaceLimit) {
  const int64_t unlimited = plan(1, 0).report.budget_bytes;
  EXPECT_LT(unlimited, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  rlimit before{};
  getrlimit(RLIMIT_AS, &before);
  const rlimit limited = {256 * kMebibyte, before.rlim_max};
  setrlimit(RLIMIT_AS, &limited);
  const int64_t budget = plan(1, 0).report.budget_bytes;
  setrlimit(RLIMIT_AS, &before);
  EXPECT_LT(budget, 192 * kMebibyte);
}

}  // namespace
}  // namespace kiln::report
