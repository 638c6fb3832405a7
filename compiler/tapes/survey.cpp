#include "compiler/tapes/survey.h"

#include <algorithm>
#include <set>

#include "compiler/analysis/size_conditions.h"
#include "compiler/analysis/tile_sizes.h"
#include "compiler/analysis/uses.h"

namespace kiln::tapes {
namespace {

using namespace analysis;
using namespace ir;

/// The forward loop that `value` is an output of, if any.
const Node* writerOf(const Value* value) {
  const Node* node = value->producerIf(Op::Loop);
  if (!node || node->get<LoopForm>().reverse) return nullptr;
  const auto outputs = node->results.begin() + 1 + node->get<LoopForm>().carryCount;
  return std::find(outputs, node->results.end(), value) != node->results.end() ? node : nullptr;
}

class Surveyor {
 public:
  explicit Surveyor(const Function& function) : uses_(*function.body) { visit({function.body}); }

  TapeSurvey finish() && {
    for (const Node* node : loops_) noteReads(*node);
    std::erase_if(survey_.replayable,
                  [&](const Value* stack) { return retracings_[stack] < uses_.of(stack).size(); });
    for (const Node* node : loops_) keepOneWriter(Loop::of(*node));
    std::copy_if(loops_.begin(), loops_.end(), std::back_inserter(survey_.differentiated),
                 [&](const Node* node) { return isDifferentiated(*node); });
    return std::move(survey_);
  }

 private:
  void visit(const LoopPlace& place) {
    for (const Node* node : place.region->nodes) {
      if (node->op == Op::Loop) survey_.places[loops_.emplace_back(node)] = place;
      for (int arm = 0; arm < node->regions.size(); ++arm) {
        LoopPlace inner = place;
        inner.region = node->regions[arm];
        if (const std::optional<Size> indicator = indicatorOf(*node, arm)) {
          inner.isTaken = minimum(inner.isTaken, *indicator);
          inner.arms.emplace_back(node, arm);
        }
        if (const auto* tile = std::get_if<TileForm>(&node->attribute)) {
          inner.offset += Size::symbol(tile->start);
          inner.copies *= piecesPerWorker(*tile);
        }
        if (node->op == Op::Loop) inner.runs *= node->get<LoopForm>().capacity;
        visit(inner);
      }
    }
  }

  void noteReads(const Node& node) {
    if (!node.origin.derivative) return;
    const Loop reader = Loop::of(node);
    if (!reader.reverse) return;
    reversed_.insert(sourcePlaceOf(node));
    for (const Sequence& sequence : reader.sequences) {
      const Node* writer = writerOf(sequence.whole);
      if (!writer) continue;
      survey_.stacks.insert(sequence.whole);
      if (!retraces(reader, Loop::of(*writer))) continue;
      survey_.replayable.insert(sequence.whole);
      ++retracings_[sequence.whole];
    }
  }

  /// A loop can follow one schedule only. The youngest writer is the one most likely to hold its own tape.
  void keepOneWriter(const Loop& reader) {
    const Value* youngest = nullptr;
    for (const auto& [whole, element] : reader.sequences)
      if (survey_.replayable.contains(whole) && (!youngest || whole->id > youngest->id)) youngest = whole;
    for (const auto& [whole, element] : reader.sequences)
      if (youngest && whole->producer != youngest->producer) survey_.replayable.erase(whole);
  }

  bool isDifferentiated(const Node& node) const {
    if (node.get<LoopForm>().reverse) return false;
    return anyIn(node.results, survey_.stacks) ||
           (!node.origin.derivative && reversed_.contains(sourcePlaceOf(node)));
  }

  TapeSurvey survey_;
  std::vector<const Node*> loops_;
  Uses uses_;
  std::unordered_map<const Value*, size_t> retracings_;  // The uses of each stack that a replay can serve.
  std::set<SourcePlace> reversed_;                       // Of the loops that a derivative runs back through.
};

}  // namespace

bool LoopPlace::excludes(const LoopPlace& other) const {
  const auto [own, others] = std::ranges::mismatch(arms, other.arms);
  return own != arms.end() && others != other.arms.end() && own->first == others->first;
}

bool retraces(const Loop& reader, const Loop& writer) {
  if (reader.reverse == writer.reverse || reader.mayBreak() || reader.capacity != writer.capacity)
    return false;
  if (reader.count == writer.stepsRun) return true;
  return !writer.mayBreak() &&
         (reader.count == writer.count || (reader.runsToCapacity() && writer.runsToCapacity()));
}

TapeSurvey surveyTapes(const Function& function) { return Surveyor(function).finish(); }

}  // namespace kiln::tapes
