#include "compiler/schedule/lowering/interruption.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <utility>

#include "compiler/analysis/costs.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"

namespace kiln::schedule {
namespace {

/// A step of no more additions is over before anyone could interrupt it.
constexpr int64_t kBriefStepWork = int64_t{1} << 26;
/// No more state than this is copied in much less time than any step that is not brief.
constexpr int64_t kSmallStateBytes = 64 << 10;

// Costs are counted in operands, which take about a cycle each.
constexpr int64_t kCostBetweenPolls = 1 << 14;
/// What is assumed of a loop whose length only the call knows. If it is much longer, it polls by itself.
constexpr int64_t kAssumedSteps = 32;
constexpr int64_t kMostAssumedCost = kCostBetweenPolls / 32;
/// A kernel of fewer flops and bytes is not followed by a poll.
constexpr int64_t kPolledKernelWork = 1 << 18;
constexpr int64_t kWorkPerCost = kPolledKernelWork / kCostBetweenPolls;
constexpr int64_t kUnknownKernelCost = 128;

bool isBrief(const ir::Node& node) try {
  return !holdsUnboundedLoop(node) && ir::provablyAtMost(analysis::workOf(node), kBriefStepWork);
} catch (const ir::SizeOverflow&) {
  return false;
}

Statement leaveIf(Expr condition) { return If{std::move(condition), {Jump::Return}}; }

/// What some statements do once they have their polls.
struct Polled {
  int64_t cost = 0;       // At most kCostBetweenPolls.
  bool mayLeave = false;  // One of the polls may return from their function.
};

Polled addPolls(Block& block);

/// Makes the body of a loop poll often enough, unless the whole loop is short.
Polled pollRepeatedly(Block& body, const std::string& position, const ir::Size& count, int64_t step) {
  const Polled each = addPolls(body);
  const int64_t stride = kCostBetweenPolls / std::max<int64_t>(each.cost, 1);
  const std::optional<int64_t> steps = count.asConstant();
  if (steps && *steps <= stride) return {std::max<int64_t>(*steps, 0) * each.cost, each.mayLeave};

  const auto period = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(stride * step)));
  std::vector<Expr> operands = {Frame{}, ir::Size::symbol(position), period};
  if (step != 1) operands.emplace_back(step);
  body.insert(body.begin(), leaveIf(call("pollAt", std::move(operands))));
  const int64_t assumed = std::max(each.cost, std::min(kAssumedSteps * each.cost, kMostAssumedCost));
  return {steps ? kCostBetweenPolls : assumed, true};
}

Polled addPolls(For& loop) {
  const ir::Size count = ir::ceilDiv(loop.end - loop.begin, loop.step);
  if (loop.mayRunLong) return pollRepeatedly(loop.body, loop.symbol, count, loop.step.constantTerm());
  const Polled each = addPolls(loop.body);
  const int64_t steps = std::clamp<int64_t>(count.asConstant().value_or(kAssumedSteps), 0, kCostBetweenPolls);
  return {steps * each.cost, each.mayLeave};
}

/// What must follow the launch goes into `after`.
Polled addPolls(Launch& launch, Block& after) {
  if (std::holds_alternative<Grid>(launch.sharing)) return {kCostBetweenPolls / 4};
  const auto* tasks = std::get_if<SharedTasks>(&launch.sharing);
  Polled polled = tasks ? pollRepeatedly(launch.body, tasks->task, tasks->count, 1) : addPolls(launch.body);
  if (polled.mayLeave) after.push_back(leaveIf(call("failed", {Frame{}})));
  if (launch.runsRegion || launch.runsPieces()) return polled;

  // The work of a sweep or a routine says more than its statements do.
  const ir::Size& flops = launch.work.flops;
  const ir::Size& bytes = launch.work.bytes;
  const bool isKnown = flops.isConstant() && bytes.isConstant();
  const int64_t work = std::max(flops.constantTerm(), bytes.constantTerm());
  if (isKnown && work < kPolledKernelWork) return {work / kWorkPerCost, polled.mayLeave};
  after.push_back(leaveIf(call("pollAfter", {Frame{}, flops, bytes, kPolledKernelWork})));
  return {kUnknownKernelCost, true};
}

Polled addPolls(Block& block) {
  Polled total;
  const auto add = [&](const Polled& part) {
    total = {std::min(total.cost + part.cost, kCostBetweenPolls), total.mayLeave || part.mayLeave};
  };
  for (Statement& statement : std::exchange(block, {})) {
    Block after;
    if (auto* loop = std::get_if<For>(&statement)) {
      add(addPolls(*loop));
    } else if (auto* launch = std::get_if<Launch>(&statement)) {
      add(addPolls(*launch, after));
    } else {
      forEachLeaf(statement, [&](const Expr& /*leaf*/) { add({1}); });
      for (Block* inner : blocksOf(statement)) add(addPolls(*inner));
    }
    block.push_back(std::move(statement));
    std::ranges::move(after, std::back_inserter(block));
  }
  return total;
}

}  // namespace

bool writesState(const Statement& statement) {
  const auto* assign = std::get_if<Assign>(&statement);
  const auto* target = assign ? std::get_if<Element>(&assign->target) : nullptr;
  bool found = target && target->buffer->place == Buffer::Place::State;
  forEachLeaf(statement, [&](const Expr& leaf) {
    const auto* pointer = std::get_if<Pointer>(&leaf);
    found |= pointer && pointer->writes && pointer->buffer->place == Buffer::Place::State;
  });
  for (const Block* inner : blocksOf(statement))
    found = found || std::any_of(inner->begin(), inner->end(), writesState);
  return found;
}

int firstCommittingStep(const FusedRegion& entry, int64_t stateBytes) {
  // Holding a large state back costs memory and two copies, which only a loop is sure to dwarf.
  const auto holdsBack = [&](const ir::Node* node) {
    return (stateBytes <= kSmallStateBytes || holdsLoop(*node)) && !isBrief(*node);
  };
  int step = entry.steps.size();
  while (step > entry.firstSafeStep && std::ranges::none_of(entry.steps[step - 1].nodes, holdsBack)) --step;
  return step;
}

void addPollsAndCommit(Block& entry, Commit commit) {
  const auto firstWrite = std::find_if(entry.begin() + commit.earliest, entry.end(), writesState);
  Block committed(std::make_move_iterator(firstWrite), std::make_move_iterator(entry.end()));
  entry.erase(firstWrite, entry.end());
  addPolls(entry);
  commit.operands.insert(commit.operands.begin(), Frame{});
  if (!committed.empty() || commit.earliest > 0)
    entry.push_back(leaveIf(infix(call("mayCommit", std::move(commit.operands)), "==", 0)));
  std::ranges::move(committed, std::back_inserter(entry));
}

}  // namespace kiln::schedule
