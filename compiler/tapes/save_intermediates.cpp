#include "compiler/tapes/save_intermediates.h"

#include <algorithm>
#include <deque>

#include "compiler/analysis/predicates.h"
#include "compiler/analysis/uses.h"
#include "compiler/analysis/value_table.h"
#include "compiler/ir/clone.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/dead_code.h"
#include "compiler/tapes/survey.h"
#include "compiler/tapes/tape_choice.h"

namespace kiln::tapes {

using namespace analysis;
using namespace ir;

namespace {

/// Gives values that are surely equal the same leader, in whichever regions they are.
class Numbering {
 public:
  Value* leaderOf(Value* value) const { return leaders_[value]; }
  void equate(const Value* value, Value* other) { leaders_.map(value, leaders_[other]); }

  void add(const Node& node) {
    if (!ValueTable::accepts(node)) return;
    Node& key = keys_.emplace_back(node);
    key.operands = leaders_[node.operands];
    if (const Node* twin = table_.find(key)) {
      leaders_.map(node.results, twin->results);
    } else {
      table_.add(key);
    }
  }

 private:
  Cloner leaders_;
  std::deque<Node> keys_;
  ValueTable table_;
};

/// For each tape of a carry that the loop writes, that carry.
std::unordered_map<const Value*, Carry> tapesOf(const Loop& loop) {
  std::unordered_map<const Value*, Carry> byCurrent;
  for (const Carry& carry : loop.carries) byCurrent[carry.current] = carry;
  std::unordered_map<const Value*, Carry> tapes;
  for (const auto& [part, whole] : loop.outputs) {
    if (const auto carry = byCurrent.find(part); carry != byCurrent.end()) tapes[whole] = carry->second;
  }
  return tapes;
}

/// The loop whose steps `reverse` goes back through, reading a tape of its carries; or null.
Node* loopReversedBy(const Loop& reverse) {
  NodeSet tried;
  for (const Sequence& sequence : reverse.sequences) {
    Node* writer = sequence.whole->producerIf(Op::Loop);
    if (!writer || !tried.insert(writer).second) continue;
    const Loop forward = Loop::of(*writer);
    if (!retraces(reverse, forward)) continue;
    const auto tapes = tapesOf(forward);
    const auto readsTape = [&](const Sequence& read) { return tapes.contains(read.whole); };
    if (std::any_of(reverse.sequences.begin(), reverse.sequences.end(), readsTape)) return writer;
  }
  return nullptr;
}

void equateParameters(const Loop& forward, const Loop& reverse, Numbering& numbering) {
  numbering.equate(reverse.index, forward.index);
  std::unordered_map<const Value*, Value*> rows;
  for (const auto& [whole, element] : forward.sequences) rows[numbering.leaderOf(whole)] = element;
  for (const auto& [part, whole] : forward.outputs) rows[whole] = part;
  for (const auto& [whole, element] : reverse.sequences) {
    if (const auto row = rows.find(numbering.leaderOf(whole)); row != rows.end())
      numbering.equate(element, row->second);
  }
}

/// Whether the value is an extreme that its derivative looks for again among the elements.
bool isSoughtExtreme(const Value* value, const Uses& uses) {
  value = behindViews(value);
  if (!value->producerIf(Op::Reduce)) return false;
  for (std::vector<const Value*> views{value}; !views.empty();) {
    const Value* view = views.back();
    views.pop_back();
    for (const Node* user : uses.of(view)) {
      if (user && user->op == Op::Equal) return true;
      if (user && kindOf(user->op) == OpKind::View) views.push_back(user->result());
    }
  }
  return false;
}

/// One forward loop and one loop that reverses it.
class LoopPair {
 public:
  LoopPair(Node& forward, Node& reverse, const Numbering& numbering)
      : forwardNode_(forward),
        reverseNode_(reverse),
        forward_(Loop::of(forward)),
        reverse_(Loop::of(reverse)) {
    matchNodes(numbering);
    matchCarries(numbering);
    findNeeds();
  }

  /// Notes in `replacements` the reverse body's values that need no longer be computed.
  void apply(Graph& graph, Cloner& replacements) {
    TapeChoice choice = chooseTape(step_);
    std::erase_if(choice.stored, [](const Value* value) { return !value->producer; });
    const Predicates predicates(*reverse_.body);
    for (const Value* value : choice.stored)
      forward_.outputs.push_back({partFor(graph, value, predicates.of(value))});
    forward_.storeIn(forwardNode_, graph);

    auto output = forward_.outputs.end() - choice.stored.size();
    for (const Value* value : choice.stored) {
      output->whole->name = value->name;
      reverse_.sequences.push_back({(output++)->whole, graph.newValue(value->type, value->name)});
      replacements.map(value, reverse_.sequences.back().element);
    }
    for (const Value* value : choice.handedOn) {
      Value* old = step_.oldValues.at(value);
      reverse_.carries.push_back({finals_.at(old), graph.newValue(value->type, value->name), old});
      replacements.map(value, reverse_.carries.back().current);
    }
    reverse_.storeIn(reverseNode_, graph);
  }

 private:
  /// What the forward step gives for a value. If only a branch needs it, then only that branch must compute
  /// it.
  Value* partFor(Graph& graph, const Value* value, const std::vector<Predicate>& predicates) const {
    Value* part = originals_.at(value);
    Builder builder(graph, forward_.body, part->producer->origin);
    for (auto predicate = predicates.rbegin(); predicate != predicates.rend(); ++predicate) {
      const auto condition = originals_.find(predicate->condition);
      if (condition != originals_.end())
        part = onlyWhere(builder, {condition->second, predicate->holds}, part);
    }
    return part;
  }

  void matchNodes(const Numbering& numbering) {
    std::unordered_map<const Value*, Value*> byLeader;
    for (Value* value : forward_.body->parameters + capturesOf(*forward_.body))
      byLeader[numbering.leaderOf(value)] = value;
    for (Value* value : reverse_.body->parameters + capturesOf(*reverse_.body))
      if (byLeader.contains(numbering.leaderOf(value)))
        originals_[value] = byLeader.at(numbering.leaderOf(value));
    byLeader.clear();
    for (const Node* node : forward_.body->nodes) {
      for (Value* result : node->results) byLeader[numbering.leaderOf(result)] = result;
    }
    for (Node* node : reverse_.body->nodes) {
      if (node->results.empty() || !byLeader.contains(numbering.leaderOf(node->result()))) continue;
      step_.nodes.push_back(node);
      for (Value* result : node->results) originals_[result] = byLeader.at(numbering.leaderOf(result));
    }
  }

  void matchCarries(const Numbering& numbering) {
    const auto tapes = tapesOf(forward_);
    std::unordered_map<const Value*, Value*> oldByLeaderOfNew;
    for (const auto& [whole, element] : reverse_.sequences) {
      const auto tape = tapes.find(whole);
      if (tape == tapes.end()) continue;
      step_.carries.push_back(element);
      finals_[element] = tape->second.final;
      oldByLeaderOfNew[numbering.leaderOf(tape->second.next)] = element;
    }
    for (const Node* node : step_.nodes) {
      for (Value* result : node->results) {
        const auto old = oldByLeaderOfNew.find(numbering.leaderOf(result));
        if (old != oldByLeaderOfNew.end()) step_.oldValues[result] = old->second;
      }
    }
  }

  void findNeeds() {
    const Uses uses(*reverse_.body);
    const NodeSet repeated(step_.nodes.begin(), step_.nodes.end());
    const auto note = [&](Value* value) {
      const std::vector<Node*>& users = uses.of(value);
      if (!std::all_of(users.begin(), users.end(), [&](Node* user) { return repeated.contains(user); })) {
        step_.needed.push_back(value);
      }
      if (isSoughtExtreme(value, uses)) step_.exact.insert(value);
    };
    for (Value* carry : step_.carries) note(carry);
    for (const Node* node : step_.nodes) std::for_each(node->results.begin(), node->results.end(), note);
  }

  Node& forwardNode_;
  Node& reverseNode_;
  Loop forward_;
  Loop reverse_;
  Recomputation step_;
  std::unordered_map<const Value*, Value*> originals_;  // The forward value that each recomputed one repeats.
  std::unordered_map<const Value*, Value*> finals_;     // The last value of each taped carry.
};

}  // namespace

void saveIntermediates(Function& function) {
  std::vector<std::pair<Node*, Node*>> pairs;
  forEachNode(*function.body, [&](Node& node) {
    if (Node* forward = node.op == Op::Loop ? loopReversedBy(Loop::of(node)) : nullptr)
      pairs.emplace_back(forward, &node);
  });
  if (pairs.empty()) return;

  Numbering numbering;
  auto next = pairs.begin();
  forEachNode(*function.body, [&](const Node& node) {
    numbering.add(node);
    if (next != pairs.end() && next->second == &node)
      equateParameters(Loop::of(*(next++)->first), Loop::of(node), numbering);
  });
  Cloner replacements;
  for (const auto& [forward, reverse] : pairs)
    LoopPair(*forward, *reverse, numbering).apply(function.graph, replacements);
  replaceUses(*function.body, [&](Value* value) { return replacements[value]; });
  passes::removeDeadCode(function);
}

}  // namespace kiln::tapes
