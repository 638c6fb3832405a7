#include "compiler/schedule/cuda/gates.h"

#include <algorithm>
#include <utility>

#include "compiler/schedule/lowering/interruption.h"

namespace kiln::schedule {
namespace {

const char* testOf(Gate gate) { return gate == Gate::AfterChecks ? "checksPassed" : "checksPassedSoFar"; }

bool launchesGrid(const Statement& statement) {
  const auto* launch = std::get_if<Launch>(&statement);
  return launch && std::holds_alternative<Grid>(launch->sharing);
}

}  // namespace

void addGates(std::span<Statement> statements, Gate gate) {
  for (Statement& statement : statements) {
    for (Block* inner : blocksOf(statement)) {
      if (launchesGrid(statement)) {
        const Grid& grid = std::get<Grid>(std::get<Launch>(statement).sharing);
        const bool isOneThread = grid.blocks == 1 && grid.threads == 1;  // It has nobody to agree with.
        If passed{call(testOf(isOneThread ? Gate::AfterChecks : gate), {Frame{}}), std::exchange(*inner, {})};
        inner->emplace_back(std::move(passed));
      } else {
        addGates(*inner, gate);
      }
    }
  }
}

bool onlyKernelsWriteState(std::span<const Statement> statements) {
  return std::ranges::all_of(statements, [](const Statement& statement) {
    const std::vector<const Block*> blocks = blocksOf(statement);
    if (blocks.empty()) return !writesState(statement);
    return launchesGrid(statement) ||
           std::ranges::all_of(blocks, [](const Block* inner) { return onlyKernelsWriteState(*inner); });
  });
}

bool isGate(const std::string& function) {
  return function == testOf(Gate::AfterChecks) || function == testOf(Gate::AmidChecks);
}

}  // namespace kiln::schedule
