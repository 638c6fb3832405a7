#include "compiler/analysis/accumulators.h"

#include <algorithm>
#include <utility>

#include "compiler/analysis/uses.h"
#include "compiler/analysis/write_chain.h"

namespace kiln::analysis {

using namespace ir;

namespace {

bool addsTo(const Node* node, const Value* sum) {
  return node && (node->op == Op::Add || (node->op == Op::Sub && node->operand(0) == sum));
}

bool addsToPartOf(const Node& node, const Value* sum) {
  if (!isWrite(node) || node.operand(0) != sum || sum->dtype() == DType::Bool) return false;
  return modeOf(node) == Write::Add;
}

class SumFollower {
 public:
  /// The place among the region's results at which the sum leaves it, if nothing else reads it on the way.
  std::optional<size_t> follow(Value* sum, const Region& region, RunningSums& found) {
    const Uses& uses = uses_.try_emplace(&region, region, Uses::Depth::Outermost).first->second;
    while (const Node* user = uses.soleUser(sum)) {
      Value* next = through(*user, sum, found);
      if (!next) return std::nullopt;
      found.previous[next] = std::exchange(sum, next);
    }
    if (uses.of(sum).size() != 1) return std::nullopt;
    return std::ranges::find(region.results, sum) - region.results.begin();
  }

  bool closes(const Region& body, const Carry& carry, RunningSums& found) {
    const std::optional<size_t> place = follow(carry.current, body, found);
    return place && body.results[*place] == carry.next;
  }

 private:
  Value* through(const Node& user, Value* sum, RunningSums& found) {
    if (user.op == Op::Variable || addsTo(&user, sum) || addsToPartOf(user, sum)) {
      found.isSparse |= user.op == Op::Scatter;
      return user.result();
    }
    if (user.op == Op::Loop || user.op == Op::Tile) {
      const std::vector<Carry> carries = carriesOf(user);
      const auto carry = std::ranges::find(carries, sum, &Carry::initial);
      return carry != carries.end() && closes(*user.regions[0], *carry, found) ? carry->final : nullptr;
    }
    Value* result = nullptr;
    for (const Region* arm : armsOf(user)) {
      const std::optional<size_t> place = follow(sum, *arm, found);
      if (!place || (result && result != user.result(*place))) return nullptr;
      result = user.result(*place);
    }
    return result;
  }

  std::unordered_map<const Region*, Uses> uses_;
};

}  // namespace

RunningSums RunningSums::of(const Loop& loop) {
  SumFollower follower;
  RunningSums all;
  for (const Carry& carry : loop.carries) {
    RunningSums own;
    if (!follower.closes(*loop.body, carry, own)) continue;
    all.previous.merge(own.previous);
    all.currents.insert(carry.current);
    all.isSparse |= own.isSparse;
  }
  return all;
}

Accumulators Accumulators::of(const Loop& loop) {
  const Uses uses(*loop.body);
  Accumulators found;
  for (int i = 0; i < loop.carries.size(); ++i) {
    const Carry& carry = loop.carries[i];
    std::unordered_map<const Node*, Increment> chain;
    const Value* sum = carry.current;
    while (addsTo(uses.soleUser(sum), sum)) {
      const Node* node = uses.soleUser(sum);
      chain[node] = {i, node->operand(node->operand(0) == sum ? 1 : 0)};
      sum = node->result();
    }
    if (sum != carry.next || uses.of(sum).size() != 1) continue;
    found.currents.insert(carry.current);
    found.increments.merge(chain);
  }
  return found;
}

}  // namespace kiln::analysis
