// How `Batcher` takes checks, branches and calls.

#include <algorithm>

#include "compiler/analysis/costs.h"
#include "compiler/batching/batcher.h"

namespace kiln::batching {

using namespace analysis;
using namespace ir;

namespace {

constexpr double kWorkPerScatter = 32;

bool isPlain(const Region& arm) {
  return std::ranges::all_of(arm.nodes, [](const Node* node) {
    return node->op == Op::If ? isPlain(*node->regions[0]) && isPlain(*node->regions[1])
                              : node->regions.empty() && node->op != Op::Require;
  });
}

}  // namespace

/// The message is that of the first row to fail.
void Batcher::addCheck(const Node& check) {
  Value* fails = rowsWhere({{check.operand(0), false}});
  Value* rows = builder_.iota({rows_}, 0);
  Value* none = builder_.sizeValue(rows_);
  Value* first =
      builder_.reduce(builder_.select(fails, rows, builder_.broadcast(none, {rows_})), Combiner::Min, {0});
  Values operands{builder_.add(Op::LessEqual, {none, first})};
  for (size_t i = 1; i < check.operands.size(); ++i)
    operands.push_back(builder_.add(Op::Gather, {batched(check.operand(i)), first}));
  builder_.addNode(Op::Check, std::move(operands), check.attribute);
}

Values Batcher::runningSumsOf(const Node& node) const {
  Values sums = node.results;
  std::erase_if(sums, [&](const Value* result) { return !isRunningSum(result); });
  return sums;
}

/// Takes the totals of the node's running sums before the arm, and gives them after it.
Values Batcher::addArm(const Node& node, const Region& arm, const Values& totals) {
  const Values sums = runningSumsOf(node);
  for (size_t i = 0; i < sums.size(); ++i) mapSum(common_->previousSums.at(sums[i]), totals[i]);
  addAll(arm);
  builder_.origin = node.origin;
  Values after;
  for (size_t i = 0; i < node.results.size(); ++i)
    if (isRunningSum(node.result(i))) after.push_back(summed(arm.results[i]));
  return after;
}

/// All rows take the same arm.
void Batcher::addUniformArms(const Node& node) {
  const Values sums = runningSumsOf(node);
  Values totals;
  for (const Value* sum : sums) totals.push_back(summed(common_->previousSums.at(sum)));
  std::vector<Region*> arms;
  for (const Region* original : node.regions) {
    Batcher arm(*this, builder_.nested());
    const Values after = arm.addArm(node, *original, totals);
    Values& results = arms.emplace_back(arm.builder_.region())->results;
    for (size_t i = 0; i < node.results.size(); ++i)
      results.push_back(varies(node.result(i)) ? arm.batched(original->results[i])
                                               : shared(original->results[i]));
    results = results + after;
  }
  const Node* made =
      builder_.addNode(node.op, common_->shared[node.operands], node.attribute, std::move(arms));
  auto result = made->results.begin();
  for (const Value* original : node.results)
    varies(original) ? map(original, *result++) : common_->shared.map(original, *result++);
  for (const Value* sum : sums) mapSum(sum, *result++);
}

void Batcher::addDivergentIf(const Node& node) {
  const Values sums = runningSumsOf(node);
  const size_t count = node.results.size();
  Values results;  // And then the totals.
  for (const Value* result : node.results)
    results.push_back(builder_.undefined({result->dtype(), withLeading(rows_, result->shape())}));
  for (const Value* sum : sums) results.push_back(summed(common_->previousSums.at(sum)));

  // Nearly all rows pass a test for `break`, so gathering those would save nothing.
  const auto mayRunForAllRows = [&](const Region& arm) {
    const bool isRestOfStep = node.operand(0) == exit_ && &arm == node.regions[1];
    return isPlain(arm) &&
           (isRestOfStep || typicalWork(arm) < kLeastGatheredWork + kWorkPerScatter * node.results.size());
  };
  // The arm that runs for all rows goes first, so that the other overwrites its share.
  const bool elseFirst = mayRunForAllRows(*node.regions[1]);
  for (const bool holds : {!elseFirst, elseFirst}) {
    const Region& original = *node.regions[holds ? 0 : 1];
    const Conjunction taken{{node.operand(0), holds}};
    const auto run = [&](Batcher& arm, Values carried) {
      const Values totals = arm.addArm(node, original, {carried.begin() + count, carried.end()});
      carried.resize(count);
      for (size_t i = 0; i < count; ++i) {
        Value* rows = arm.batched(original.results[i]);
        if (arm.picks_) {
          carried[i] = arm.writeRows(carried[i], rows);
        } else {
          carried[i] = holds != elseFirst ? rows : builder_.select(arm.mask_, rows, carried[i]);
        }
      }
      return carried + totals;
    };
    if (mayRunForAllRows(original)) {
      Batcher arm(*this, builder_);
      arm.mask_ = rowsWhere(taken);
      results = run(arm, results);
    } else {
      results = onRowsWhere(taken, results, run);
    }
  }
  for (size_t i = 0; i < count; ++i) map(node.result(i), results[i]);
  for (size_t i = 0; i < sums.size(); ++i) mapSum(sums[i], results[count + i]);
}

}  // namespace kiln::batching
