#include "compiler/schedule/cuda/merged_launch.h"

#include <algorithm>
#include <utility>

#include "codegen_templates/cuda/kernel_frame.h"
#include "compiler/ir/estimate.h"
#include "compiler/schedule/cuda/gpu_loops.h"

namespace kiln::schedule {
namespace {

using ir::Size;

constexpr size_t kMostMergedParts = 32;
/// A kernel has 4 KiB of parameters, and the printer may add a few.
constexpr size_t kMostMergedParameters = 400;
/// Of the 48 KiB that any GPU gives a block. Reductions and products declare some of their own.
constexpr int64_t kMostMergedSharedBytes = 24 << 10;
/// NVRTC's time grows faster than a kernel's length.
constexpr int kMostMergedStatements = 3000;
/// So many fill any GPU twice over. Each that the tail awaits ends with a fence, so more would be slower.
constexpr int64_t kMostAwaitedBlocks = 2048;
/// A longer loop may take every register, and so leave room for few blocks beside its own.
constexpr int kMostLightLoopStatements = 120;

bool holdsLoop(const Job& job) { return job.grid().merging == Grid::Merging::AsLoop; }
bool isHeavy(const Job& job) { return holdsLoop(job) && job.footprint.statements > kMostLightLoopStatements; }

/// Makes statements take a range of blocks for the whole grid.
class BlockRange {
 public:
  BlockRange(Size block, Size blocks) : block_(std::move(block)), blocks_(std::move(blocks)) {}

  void impose(Block& statements) const {
    for (Statement& statement : statements) {
      forEachExpr(statement, [&](Expr& expr) { impose(expr); });
      for (Block* inner : blocksOf(statement)) impose(*inner);
    }
  }

 private:
  void impose(Expr& expr) const {
    auto* apply = std::get_if<Apply>(&expr);
    if (!apply) return;
    if (apply->function == "blockIndex") {
      expr = block_;
    } else if (apply->function == "blockCount") {
      expr = blocks_;
    } else if (apply->function == "wholeGrid") {
      expr = aggregate("Team", {block_, blocks_});
    }
  }

  Size block_;
  Size blocks_;
};

/// The bodies of the jobs, one after another.
Block bodyOf(std::vector<Job>& jobs, const BlockRange& range) {
  Block all;
  for (Job& job : jobs) {
    Block body = std::move(job.launch.body);
    range.impose(body);
    if (!holdsLoop(job)) {
      If part{.condition = flag(true), .then = std::exchange(body, {}), .isMergedPart = true};
      body.emplace_back(std::move(part)).origin = job.launch.origin;
    }
    if (job.grid().threads == 1) {
      If first{infix(call("threadIndex", {}), "==", 0), std::exchange(body, {})};
      body.emplace_back(std::move(first));
    }
    if (&job != jobs.data()) all.push_back(barrier());
    for (Statement& statement : body) {
      if (!statement.origin.span.file) statement.origin = job.launch.origin;
      all.push_back(std::move(statement));
    }
  }
  return all;
}

/// A kernel with all their work, which is named after the largest.
Launch headingFor(const std::vector<const Job*>& jobs) {
  const Job& largest = *std::ranges::max(jobs, {}, [](const Job* job) {
    return std::pair(holdsLoop(*job),
                     ir::typical(job->launch.work.flops) + ir::typical(job->launch.work.bytes));
  });
  Launch launch{largest.launch.name, largest.launch.origin, Grid{largest.grid().device, 1, kn::kBlockThreads},
                largest.launch.profileSite};
  for (const Job* job : jobs) launch.work += job->launch.work;
  return launch;
}

}  // namespace

void MergedLaunch::Part::append(Job job) {
  footprint += job.footprint;
  jobs.push_back(std::move(job));
}

MergedLaunch::MergedLaunch(Job first)
    : footprint_(first.footprint), hasLoop_(holdsLoop(first)), isHeavy_(isHeavy(first)) {
  parts_.emplace_back().append(std::move(first));
}

bool MergedLaunch::take(Job& job) {
  Part* place = hasRoomFor(job) ? placeFor(job) : nullptr;
  if (!place) return false;
  footprint_ += job.footprint;
  hasLoop_ |= holdsLoop(job);
  isHeavy_ |= isHeavy(job);
  place->append(std::move(job));
  return true;
}

bool MergedLaunch::hasRoomFor(const Job& job) const {
  Footprint both = footprint_;
  both += job.footprint;
  return job.grid().device == parts_[0].jobs[0].grid().device && !footprint_.leavesKernel &&
         both.parameters() <= kMostMergedParameters && both.sharedBytes <= kMostMergedSharedBytes &&
         both.statements <= kMostMergedStatements;
}

MergedLaunch::Part* MergedLaunch::placeFor(const Job& job) {
  if (isHeavy_ || isHeavy(job) || job.footprint.leavesKernel) return placeInOneBlock(job);
  std::vector<Part*> earlier;
  for (Part& part : parts_)
    if (part.footprint.conflictsWith(job.footprint)) earlier.push_back(&part);
  const bool followsTail = tail_.footprint.conflictsWith(job.footprint);
  if (earlier.empty() && !followsTail)
    return parts_.size() < kMostMergedParts ? &parts_.emplace_back() : nullptr;
  if (!job.needsOneBlock()) return nullptr;
  if (!followsTail && earlier.size() == 1 && earlier[0]->needsOneBlock()) return earlier[0];
  for (Part* part : earlier) part->isAwaited = true;
  return &tail_;
}

/// Puts everything in a row, if one block will do for it.
MergedLaunch::Part* MergedLaunch::placeInOneBlock(const Job& job) {
  if ((isHeavy_ && isHeavy(job)) || !job.needsOneBlock() ||
      !std::ranges::all_of(parts_, &Part::needsOneBlock))
    return nullptr;
  parts_.push_back(std::exchange(tail_, {}));
  Part all;
  for (Part& part : parts_)
    for (Job& earlier : part.jobs) all.append(std::move(earlier));
  parts_.clear();
  return &parts_.emplace_back(std::move(all));
}

Launch MergedLaunch::finish(Declarations& declarations) && {
  std::vector<const Job*> jobs;
  std::ranges::stable_partition(parts_, &Part::isAwaited);
  for (const Part& part : parts_)
    for (const Job& job : part.jobs) jobs.push_back(&job);
  for (const Job& job : tail_.jobs) jobs.push_back(&job);
  if (jobs.size() == 1) return std::move(parts_[0].jobs[0].launch);

  Launch launch = headingFor(jobs);
  const BlockRange alone(0, 1);
  if (parts_.size() == 1 && tail_.jobs.empty()) {
    launch.body = bodyOf(parts_[0].jobs, alone);
    return launch;
  }
  const auto bind = [&](const char* name, Expr value) {
    const std::string symbol = declarations.newSymbol(name);
    launch.body.emplace_back(Bind{symbol, std::move(value)});
    return Size::symbol(symbol);
  };
  const Size block = bind("block", call("blockIndex", {}));
  Size total, first, awaited;
  for (Part& part : parts_) {
    // The host must not cut the launch short, and the tail needs a block even if the parts have no work.
    const int64_t most =
        std::min<int64_t>(kn::kMostBlocks / parts_.size(), part.isAwaited ? kMostAwaitedBlocks : INT64_MAX);
    const Size blocks = part.needsOneBlock() ? 1
                                             : ir::maximum(ir::minimum(part.jobs[0].grid().blocks, most),
                                                           int64_t{part.isAwaited});
    const Size end = first.isConstant() && blocks.isConstant() ? first + blocks : bind("end", first + blocks);
    Expr isOwn = infix(block, "<", end);
    if (first != 0) isOwn = infix(infix(block, ">=", first), "&&", std::move(isOwn));
    const std::string own = declarations.newSymbol("own_block");
    Block body = bodyOf(part.jobs, part.needsOneBlock() ? alone : BlockRange(Size::symbol(own), blocks));
    if (!part.needsOneBlock()) body.insert(body.begin(), Bind{own, block - first});
    launch.body.emplace_back(If{std::move(isOwn), std::move(body)});
    total += blocks;
    first = end;
    if (part.isAwaited) awaited = end;
  }
  if (!tail_.jobs.empty()) {
    launch.body.emplace_back(If{infix(infix(block, "<", awaited), "&&", call("arrivesLast", {awaited})),
                                bodyOf(tail_.jobs, alone)});
  }
  std::get<Grid>(launch.sharing).blocks = total;
  return launch;
}

}  // namespace kiln::schedule
