#include "compiler/codegen/step_cuts.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

namespace kiln::codegen {
namespace {

using namespace schedule;

/// For each statement, the last one that it is tied to.
using Ties = std::vector<size_t>;

Ties untied(const Block& block) {
  Ties ties(block.size());
  std::iota(ties.begin(), ties.end(), 0);
  return ties;
}

void forEachVariable(const Statement& statement, const std::function<void(const Variable*)>& visit) {
  if (std::holds_alternative<Launch>(statement)) return;
  forEachLeaf(statement, [&](const Expr& leaf) {
    if (const auto* variable = std::get_if<const Variable*>(&leaf)) visit(*variable);
  });
  for (const Block* inner : blocksOf(statement)) {
    for (const Statement& nested : *inner) forEachVariable(nested, visit);
  }
}

void collectDefined(const Block& block, std::unordered_set<const Variable*>& defined) {
  for (const Statement& statement : block) {
    if (const auto* define = std::get_if<Define>(&statement)) defined.insert(define->variable);
    if (std::holds_alternative<Launch>(statement)) continue;
    for (const Block* inner : blocksOf(statement)) collectDefined(*inner, defined);
  }
}

/// A variable cannot leave its step.
Ties tiesByVariables(const Block& block) {
  Ties ties = untied(block);
  std::unordered_map<const Variable*, size_t> definedAt;
  for (size_t i = 0; i < block.size(); ++i) {
    forEachVariable(block[i], [&](const Variable* variable) {
      if (const auto found = definedAt.find(variable); found != definedAt.end()) ties[found->second] = i;
    });
    if (const auto* define = std::get_if<Define>(&block[i])) definedAt[define->variable] = i;
  }
  return ties;
}

bool launchesKernel(const Statement& statement) {
  return std::holds_alternative<Launch>(statement) ||
         std::ranges::any_of(blocksOf(statement),
                             [](const Block* inner) { return std::ranges::any_of(*inner, launchesKernel); });
}

bool onlyLeaves(const Statement& statement) {
  const auto* branch = std::get_if<If>(&statement);
  return branch && branch->otherwise.empty() && branch->then.size() == 1 &&
         std::holds_alternative<Jump>(branch->then.front());
}

/// A declaration goes with what follows it, and a poll with what it follows. A small tensor that is written
/// may be in registers for a while, but not across a launch.
Ties tiesForSpeed(const Block& block, const std::vector<Captures>& uses) {
  constexpr size_t kLongestInRegisters = 100;  // In statements.
  Ties ties = untied(block);
  std::unordered_map<const Buffer*, size_t> writtenAt;
  for (size_t i = 0; i < block.size(); ++i) {
    const Statement& statement = block[i];
    if (std::holds_alternative<Allocate>(statement) || std::holds_alternative<Bind>(statement))
      ties[i] = i + 1;
    if (i > 0 && onlyLeaves(statement)) ties[i - 1] = i;
    if (launchesKernel(statement)) {
      writtenAt = {};
      continue;
    }
    for (const Captures::BufferUse& use : uses[i].buffers) {
      const auto found = writtenAt.find(use.buffer);
      if (found != writtenAt.end() && i - found->second <= kLongestInRegisters) ties[found->second] = i;
      if (use.writes && use.buffer->isOnStack()) writtenAt[use.buffer] = i;
    }
  }
  return ties;
}

}  // namespace

bool hasOwnVariables(const Block& block) {
  std::unordered_set<const Variable*> defined;
  collectDefined(block, defined);
  bool areOwn = true;
  for (const Statement& statement : block)
    forEachVariable(statement, [&](const Variable* variable) { areOwn &= defined.contains(variable); });
  return areOwn;
}

std::vector<size_t> cutIntoSteps(const Block& block, const std::vector<Captures>& uses,
                                 const Thresholds& thresholds) {
  const Ties needed = tiesByVariables(block);
  const Ties wanted = tiesForSpeed(block, uses);
  std::vector<size_t> ends;
  size_t begin = 0, neededUpTo = 0, wantedUpTo = 0;
  for (size_t i = 0; i < block.size(); ++i) {
    neededUpTo = std::max(neededUpTo, needed[i]);
    wantedUpTo = std::max(wantedUpTo, wanted[i]);
    const bool isFull = i + 1 - begin >= thresholds.mostStatementsInStep;
    if (i + 1 == block.size() || (neededUpTo == i && (wantedUpTo == i || isFull)))
      ends.push_back(begin = i + 1);
  }
  return ends;
}

}  // namespace kiln::codegen
