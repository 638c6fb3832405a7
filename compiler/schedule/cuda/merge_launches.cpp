#include "compiler/schedule/cuda/merge_launches.h"

#include <algorithm>
#include <deque>
#include <limits>
#include <map>
#include <utility>
#include <valarray>

#include "codegen_templates/cuda/kernel_frame.h"
#include "compiler/ir/estimate.h"
#include "compiler/schedule/cuda/merged_launch.h"

namespace kiln::schedule {
namespace {

/// So few that the device is not left idle, and that repeated layers still get the same kernels.
constexpr size_t kMostHeldLaunches = 4;
constexpr int kMostOvertakings = 2;

/// Bytes, with typical dims and with very large ones.
using Amount = std::valarray<double>;
constexpr size_t kAmountScales = 2;
constexpr double kVeryLargeDim = 1 << 20;
/// A launch may keep so much more of the workspace in use: in bytes, or as a share of the largest buffer
/// that the tightest plan has.
constexpr double kNegligibleGrowth = 4096;
constexpr double kMostGrowthShare = 1.0 / 16;

/// Roughly what the buffers of a workspace take.
class BufferSizes {
 public:
  explicit BufferSizes(const Workspace& workspace) {
    for (const WorkspaceBuffer& buffer : workspace.buffers) {
      Amount& bytes = bytes_.emplace_back(bytesOf(buffer.type, /*isTightPlan=*/false));
      const Amount least = bytesOf(buffer.type, /*isTightPlan=*/true);
      for (size_t i = 0; i < kAmountScales; ++i) {
        allowance_[i] = std::max(allowance_[i], least[i] * kMostGrowthShare);
        // It is in a branch that these dims do not take, and may be large in others.
        if (bytes[i] <= 0) bytes[i] = std::numeric_limits<double>::infinity();
      }
    }
  }

  template <class Predicate>
  Amount sumOf(const Footprint& footprint, const Predicate& counts) const {
    Amount sum(kAmountScales);
    for (const int buffer : footprint.workspaceBuffers)
      if (counts(buffer)) sum += bytes_[buffer];
    return sum;
  }

  bool allows(const Amount& growth) const { return (allowance_ - growth).min() >= 0; }

 private:
  /// The tightest plan shrinks tapes and chunks to one step.
  static Amount bytesOf(const ir::Type& type, bool isTightPlan) {
    Amount bytes(static_cast<double>(ir::bytesOf(type.dtype)), kAmountScales);
    for (const ir::Size& size : type.shape) {
      const auto with = [&](double dim) {
        return ir::estimate(
            size, [&](const std::string& symbol) { return isTightPlan && !ir::isDim(symbol) ? 1 : dim; });
      };
      bytes *= Amount{isTightPlan ? with(ir::kTypicalDim) : ir::typical(size), with(kVeryLargeDim)};
    }
    return bytes;
  }

  std::vector<Amount> bytes_;
  Amount allowance_ = Amount(kNegligibleGrowth, kAmountScales);
};

bool allowsMerging(const Statement& statement) {
  const auto* launch = std::get_if<Launch>(&statement);
  const auto* grid = launch ? std::get_if<Grid>(&launch->sharing) : nullptr;
  return grid && grid->merging != Grid::Merging::Never &&
         (grid->threads == kn::kBlockThreads || (grid->threads == 1 && grid->blocks == 1));
}

/// Merges the launches of one block, and of those inside it.
class LaunchMerger {
 public:
  /// Buffers are numbered as they are declared, so those below `firstLocal` outlive the innermost loop.
  LaunchMerger(Entry& entry, const BufferSizes& sizes, int declared, int firstLocal)
      : entry_(entry), sizes_(sizes), declared_(declared), firstLocal_(firstLocal) {}

  size_t run(Block& block, size_t fence = 0) {
    std::vector<Footprint> footprints;
    for (const Statement& statement : block) {
      footprints.emplace_back(statement, entry_.layout.workspace);
      for (const int buffer : footprints.back().workspaceBuffers)
        uses_.try_emplace(buffer, Lifetime{now_}).first->second.last = now_;
      ++now_;
    }
    size_t movedFence = 0;
    for (now_ = 0; now_ < std::ssize(block); ++now_) {
      add(std::move(block[now_]), std::move(footprints[now_]));
      if (now_ + 1 != static_cast<int>(fence)) continue;
      release(held_.size());
      movedFence = merged_.size();
    }
    release(held_.size());
    block = std::move(merged_);
    return movedFence;
  }

 private:
  struct Held {
    MergedLaunch launch;
    Amount growth = Amount(kAmountScales);
    int overtakings = 0;
  };

  void add(Statement statement, Footprint footprint) {
    if (allowsMerging(statement))
      return addJob({std::get<Launch>(std::move(statement)), std::move(footprint)});
    const auto* allocate = std::get_if<Allocate>(&statement);
    if (allocate && allocate->buffer->place == Buffer::Place::Workspace)
      declared_ = allocate->buffer->index + 1;
    if (!std::holds_alternative<Launch>(statement)) {
      for (Block* inner : blocksOf(statement))
        LaunchMerger(entry_, sizes_, declared_,
                     std::holds_alternative<For>(statement) ? declared_ : firstLocal_)
            .run(*inner);
    }
    release(mustPrecede(footprint));
    if (footprint.launches) {
      for (Held& held : held_) {
        held.growth += growthOf(held, footprint);
        ++held.overtakings;
      }
    }
    merged_.push_back(std::move(statement));
  }

  /// How many of the held launches cannot wait until after a statement.
  size_t mustPrecede(const Footprint& statement) const {
    // A poll may follow it, and must find every write to the state together with its undo log.
    const auto writesState = [](const Held& held) { return held.launch.footprint().writesState; };
    if (statement.isBarrier || statement.writesState ||
        (statement.launches && std::ranges::any_of(held_, writesState)))
      return held_.size();
    const auto blocks = [&](const Held& held) {
      return held.launch.footprint().conflictsWith(statement) ||
             (statement.launches && (held.overtakings == kMostOvertakings || !affords(held, statement)));
    };
    return held_.rend() - std::find_if(held_.rbegin(), held_.rend(), blocks);
  }

  void addJob(Job job) {
    size_t place = held_.size();
    while (place > 0 && mayMeet(held_[place - 1], job)) {
      if (held_[--place].launch.footprint().conflictsWith(job.footprint)) break;
    }
    const Footprint footprint = job.footprint;
    while (place < held_.size()) {
      const Amount growth = growthOf(held_[place], footprint);
      if (held_[place].launch.take(job)) {
        held_[place].growth += growth;
        while (++place < held_.size()) held_[place].growth += growthOf(held_[place], footprint);
        return;
      }
      ++place;
    }
    held_.push_back({MergedLaunch(std::move(job))});
    if (held_.size() > kMostHeldLaunches) release(1);
  }

  /// Whether a job may join a held launch or go before it, dependences apart.
  bool mayMeet(const Held& held, const Job& job) const {
    // The call can be interrupted only until it writes its state.
    const bool commitsEarly =
        job.footprint.writesState && held.launch.hasLoop() && !held.launch.footprint().writesState;
    return !commitsEarly && affords(held, job.footprint);
  }

  /// If the statement at hand no longer follows a launch, the buffers that it is the first to use cannot take
  /// the place of those that have died with that.
  Amount growthOf(const Held& held, const Footprint& statement) const {
    Amount growth = sizes_.sumOf(held.launch.footprint(), [&](int buffer) {
      return buffer >= firstLocal_ && uses_.at(buffer).last < now_;
    });
    const Amount born = sizes_.sumOf(
        statement, [&](int buffer) { return buffer >= firstLocal_ && uses_.at(buffer).first == now_; });
    for (size_t i = 0; i < kAmountScales; ++i) growth[i] = std::min(growth[i], born[i]);
    return growth;
  }

  bool affords(const Held& held, const Footprint& statement) const {
    return sizes_.allows(held.growth + growthOf(held, statement));
  }

  void release(size_t count) {
    for (; count > 0; --count, held_.pop_front()) {
      Launch launch = std::move(held_.front().launch).finish(entry_.declarations);
      const ir::Origin origin = launch.origin;
      merged_.emplace_back(std::move(launch)).origin = origin;
    }
  }

  Entry& entry_;
  const BufferSizes& sizes_;
  int declared_;
  int firstLocal_;
  std::map<int, Lifetime> uses_;  // Of workspace buffers, in statements of the block.
  int now_ = 0;
  std::deque<Held> held_;
  Block merged_;
};

void listProfileSites(Block& block, std::vector<ProfileSite>& sites) {
  for (Statement& statement : block) {
    if (auto* launch = std::get_if<Launch>(&statement); launch && launch->profileSite) {
      launch->profileSite = sites.size();
      sites.push_back({launch->name, launch->origin, launch->work.flops, launch->work.bytes});
    }
    for (Block* inner : blocksOf(statement)) listProfileSites(*inner, sites);
  }
}

}  // namespace

size_t mergeLaunches(Entry& entry, size_t fence) {
  const BufferSizes sizes(entry.layout.workspace);
  fence = LaunchMerger(entry, sizes, 0, 0).run(entry.body, fence);
  entry.layout.profileSites.clear();
  listProfileSites(entry.body, entry.layout.profileSites);
  return fence;
}

}  // namespace kiln::schedule
