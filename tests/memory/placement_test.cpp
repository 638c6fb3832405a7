#include "compiler/schedule/placement/placement.h"

#include <gtest/gtest.h>

#include <random>

namespace kiln::schedule {
namespace {

const ir::Size kN = ir::Size::symbol("N");
const ir::Size kM = ir::Size::symbol("M");

SizeCompiler newCompiler() { return SizeCompiler({{"N", 64}, {"M", 64}}); }

std::vector<int64_t> run(const SizeCompiler& sizes, int64_t n, int64_t m) {
  std::vector<int64_t> slots = {n, m};
  slots.resize(sizes.slotCount());
  kn::runSizeProgram(sizes.program().data(), 2, 2, sizes.slotCount(), slots.data());
  return slots;
}

WorkspaceBuffer bufferOf(const ir::Size& bytes, int first, int last, int arena = 0) {
  return {.type = {ir::DType::U8, {bytes}}, .arena = arena, .lifetime = {first, last}};
}

int64_t workspaceBytes(const Workspace& workspace, int64_t n, int64_t m = 0) {
  SizeCompiler sizes = newCompiler();
  const Placement placement = placeBuffers(workspace, sizes);
  return run(sizes, n, m)[placement.arenaBytes[0]];
}

TEST(SizeProgram, ComputesAndSaturates) {
  constexpr int64_t kHuge = int64_t{1} << 32;
  const struct {
    ir::Size size;
    int64_t n, m, expected;
  } cases[] = {
      {kN * kM * 3 - kN + 2, 5, 7, 102},
      {ir::floorDiv(kN - 8, kM), 1, 2, -4},
      {ir::floorDiv(kN, kM), 9, 0, 0},
      {ir::maximum(kN, kM) + ir::minimum(kN, 4), 6, 9, 13},
      {kN * kM, kHuge, kHuge, kn::kTooLarge},
      {kN * kM - 5, kHuge, kHuge, kn::kTooLarge},
      {ir::floorDiv(kN * kM + 1, 1000), kHuge, kHuge, kn::kTooLarge},
      {ir::minimum(kN * kM, 10), kHuge, kHuge, 10},
      {kN * kN * kM, kHuge, 0, 0},
  };
  for (const auto& test : cases) {
    SizeCompiler sizes = newCompiler();
    const Slot slot = sizes.compile(test.size);
    EXPECT_EQ(run(sizes, test.n, test.m)[slot], test.expected) << test.size.str();
  }
}

TEST(Placement, AChainNeedsTwoBuffers) {
  Workspace workspace;
  for (int i = 0; i < 100; ++i) workspace.buffers.push_back(bufferOf(kN * 64, i, i + 1));
  EXPECT_EQ(workspaceBytes(workspace, 1000), 2 * 64'000);
}

TEST(Placement, ABufferThatContinuesAnotherSharesItsPlaceOrFreesIt) {
  // Three values wait for their readers, and M of them are made again.
  Workspace workspace;
  for (int i = 0; i < 3; ++i) workspace.buffers.push_back(bufferOf(kN, 2 * i, 2 * i + 1));
  for (int i = 0; i < 3; ++i) {
    workspace.buffers.push_back(bufferOf(kN, 20 - 2 * i, 21 - 2 * i));
    workspace.buffers.back().continues = {i, ir::minimum(ir::maximum(i + 1 - kM, 0), 1)};
  }
  SizeCompiler sizes = newCompiler();
  const Placement placement = placeBuffers(workspace, sizes);
  for (int replays = 0; replays <= 3; ++replays) {
    const std::vector<int64_t> slots = run(sizes, 64, replays);
    EXPECT_EQ(slots[placement.arenaBytes[0]], 64 * std::max(3 - replays, 1)) << replays;
    for (int i = replays; i < 3; ++i) EXPECT_EQ(slots[placement.offsets[i]], slots[placement.offsets[3 + i]]);
  }
}

TEST(Placement, NegativeSizesTakeNoRoomAndHugeOnesOverflow) {
  EXPECT_EQ(workspaceBytes({{bufferOf(kN - 500, 0, 1), bufferOf(1, 0, 1)}}, 3), 64);
  EXPECT_EQ(workspaceBytes({{bufferOf(kN, 0, 1), bufferOf(kN, 1, 2)}}, int64_t{1} << 62), kn::kTooLarge);
}

TEST(Placement, ArenasAreCopiedForEachWorker) {
  Workspace workspace = {
      {bufferOf(0, 0, 0), bufferOf(kN, 1, 2, 1), bufferOf(kN, 2, 3, 1), bufferOf(100, 3, 4)}};
  workspace.arenas.push_back({.parent = 0, .copies = kM, .lifetime = {1, 3}, .holder = 0});
  EXPECT_EQ(workspaceBytes(workspace, 10, 3), 3 * 128 + 128);
}

TEST(Placement, ConflictingBuffersNeverOverlapAndLittleIsWasted) {
  std::mt19937 random(1);
  const ir::Size shapes[] = {kN, kM, kN * kM, 4096};
  for (int round = 0; round < 20; ++round) {
    Workspace workspace;
    for (int i = 0; i < 80; ++i) {
      const int length = random() % 8 == 0 ? random() % 60 : 1 + random() % 3;
      workspace.buffers.push_back(bufferOf(shapes[random() % 4] * (64 << random() % 3), i, i + length));
    }
    SizeCompiler sizes = newCompiler();
    const Placement placement = placeBuffers(workspace, sizes);
    for (const auto& [n, m] : {std::pair(64, 64), std::pair(1, 1000), std::pair(3000, 7), std::pair(0, 0)}) {
      const std::vector<int64_t> slots = run(sizes, n, m);
      const auto start = [&](int i) { return slots[placement.offsets[i]]; };
      const auto end = [&](int i) { return start(i) + slots[placement.totalBytes[i]]; };
      const int64_t total = slots[placement.arenaBytes[0]];
      int64_t mostAlive = 0;
      for (int later = 0; later < 80; ++later) {
        ASSERT_LE(end(later), total);
        int64_t alive = end(later) - start(later);
        for (int earlier = 0; earlier < later; ++earlier) {
          if (workspace.buffers[earlier].lifetime.last < later) continue;
          ASSERT_TRUE(end(earlier) <= start(later) || end(later) <= start(earlier));
          alive += end(earlier) - start(earlier);
        }
        mostAlive = std::max(mostAlive, alive);
      }
      EXPECT_LE(total, mostAlive * (n == 64 ? 1.25 : 2.5));
    }
  }
}

TEST(Placement, TheProgramGrowsLinearly) {
  constexpr int kLayers = 5000;
  Workspace workspace;
  for (int i = 0; i < kLayers; ++i) {
    workspace.buffers.push_back(bufferOf(kN * (1 + i % 7), i, 2 * kLayers - i));
    workspace.buffers.push_back(bufferOf(kM * (1 + i % 5), kLayers + i, kLayers + i + 1));
  }
  SizeCompiler sizes = newCompiler();
  placeBuffers(workspace, sizes);
  EXPECT_LT(sizes.slotCount(), 4 * workspace.buffers.size());
}

}  // namespace
}  // namespace kiln::schedule
