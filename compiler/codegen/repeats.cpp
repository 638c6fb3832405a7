#include "compiler/codegen/repeats.h"

#include <unordered_map>

#include "compiler/support/overloaded.h"

namespace kiln::codegen {
namespace {

using namespace schedule;

uint64_t mixed(uint64_t hash, uint64_t part) {
  hash = (hash + 1) * 0x9E3779B97F4A7C15 + part;
  return (hash ^ hash >> 29U) * 0xBF58476D1CE4E5B9;
}

/// Leaves out names, and the numbers that may become parameters.
uint64_t likenessOf(const Expr& expr) {
  const auto ofApply = [](const Apply& apply) {
    uint64_t hash = std::hash<std::string>()(apply.function);
    for (const Expr& operand : apply.operands) hash = mixed(hash, likenessOf(operand));
    return hash;
  };
  const auto ofPlace = [](const Buffer* buffer) { return static_cast<uint64_t>(buffer->place); };
  return mixed(
      expr.index(),
      std::visit(
          Overloaded{ofApply, [](const ir::Size& size) -> uint64_t { return size.asConstant().value_or(0); },
                     [&](const Element& element) { return ofPlace(element.buffer); },
                     [&](const Pointer& pointer) { return ofPlace(pointer.buffer); },
                     [](const auto&) { return uint64_t{0}; }},
          expr.alternatives()));
}

/// Statements with the same likeness will probably share their code. A wrong guess costs only time to build.
uint64_t likenessOf(const Statement& statement) {
  uint64_t hash = statement.index();
  const auto add = [&](const auto&... exprs) { ((hash = mixed(hash, likenessOf(exprs))), ...); };
  std::visit(Overloaded{[&](const Define& define) { add(define.value); },
                        [&](const Assign& assign) { add(assign.target, assign.value); },
                        [&](const Evaluate& evaluate) { add(evaluate.value); },
                        [&](const For& loop) { add(Expr(loop.end)); },
                        [&](const If& branch) { add(branch.condition); }, [](const auto&) {}},
             statement.alternatives());
  for (const Block* inner : blocksOf(statement)) {
    for (const Statement& nested : *inner) hash = mixed(hash, likenessOf(nested));
  }
  return hash;
}

int64_t lengthOf(const Statement& statement, const Thresholds& thresholds) {
  if (const auto* launch = std::get_if<Launch>(&statement)) {
    // Tiles are slow to compile, and run too long to gain from a longer step.
    const bool runsTiles = std::holds_alternative<SharedTasks>(launch->sharing);
    return runsTiles ? thresholds.mostStatementsInStep : thresholds.statementsPerLaunch;
  }
  int64_t length = 1;
  for (const Block* inner : blocksOf(statement)) {
    for (const Statement& nested : *inner) length += lengthOf(nested, thresholds);
  }
  return length;
}

struct Run {
  size_t end = 0;
  uint64_t likeness = 0;
  int64_t length = 0;

  Run operator+(const Run& next) const {
    return {next.end, mixed(likeness, next.likeness), length + next.length};
  }
};

/// A pair is joined unless one that overlaps it is more frequent. That depends only on what is near it, so
/// the copies of a layer are all cut at the same places.
std::vector<Run> joinPairs(const std::vector<Run>& runs, const Thresholds& thresholds) {
  std::unordered_map<uint64_t, int64_t> counts;
  for (size_t i = 0; i + 1 < runs.size(); ++i) ++counts[(runs[i] + runs[i + 1]).likeness];
  using Priority = std::pair<int64_t, uint64_t>;
  std::vector<Priority> priorities(runs.size() + 1);  // Of the pair that ends with each run.
  for (size_t i = 1; i < runs.size(); ++i) {
    const Run pair = runs[i - 1] + runs[i];
    const int64_t count = counts[pair.likeness];
    if (count >= thresholds.fewestRepeats && pair.length <= thresholds.mostStatementsInStep)
      priorities[i] = {count, pair.likeness};
  }
  std::vector<Run> joined;
  for (size_t i = 0; i < runs.size(); ++i) {
    const Priority& own = priorities[i + 1];
    if (own.first > 0 && own >= priorities[i] && own >= priorities[i + 2]) {
      joined.push_back(runs[i] + runs[i + 1]);
      ++i;
    } else {
      joined.push_back(runs[i]);
    }
  }
  return joined;
}

}  // namespace

std::vector<size_t> joinRepeats(const Block& block, const std::vector<size_t>& ends,
                                const Thresholds& thresholds) {
  constexpr int kRounds = 16;  // Each leaves about two thirds of the steps that can still be joined.
  std::vector<Run> runs;
  size_t next = 0;
  for (const size_t end : ends) {
    Run run;
    for (; next < end; ++next)
      run = run + Run{end, likenessOf(block[next]), lengthOf(block[next], thresholds)};
    runs.push_back(run);
  }
  for (int round = 0; round < kRounds; ++round) runs = joinPairs(runs, thresholds);
  std::vector<size_t> joined;
  joined.reserve(runs.size());
  for (const Run& run : runs) joined.push_back(run.end);
  return joined;
}

}  // namespace kiln::codegen
