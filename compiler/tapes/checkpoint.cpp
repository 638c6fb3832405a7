#include "compiler/tapes/checkpoint.h"

#include <algorithm>
#include <limits>
#include <map>

#include "compiler/analysis/costs.h"
#include "compiler/analysis/tile_sizes.h"
#include "compiler/ir/clone.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/walk.h"
#include "compiler/support/diagnostic.h"
#include "compiler/tapes/recording.h"
#include "compiler/tapes/survey.h"

namespace kiln::tapes {
namespace {

using namespace analysis;
using namespace ir;

constexpr CheckpointPin kStoreEverything{.every = std::numeric_limits<int64_t>::max()};

/// Moves the items that `holds` accepts to the front, in order, and gives them.
template <class Item, class Predicate>
std::vector<Item> bringForward(std::vector<Item>& items, const Predicate& holds) {
  std::vector<Item> front;
  std::copy_if(items.begin(), items.end(), std::back_inserter(front), holds);
  std::erase_if(items, holds);
  items.insert(items.begin(), front.begin(), front.end());
  return front;
}

/// What must run again to give the outputs in `stacks`. Its carries and outputs become the first of `loop`.
Loop replayOf(Builder& builder, Loop& loop, const ValueSet& stacks) {
  Loop replay = loop;
  replay.proceed = builder.scalar(DType::Bool, 1);  // It is told where to stop.
  replay.outputs =
      bringForward(loop.outputs, [&](const Output& output) { return stacks.contains(output.whole); });
  const ValueSet needed = ancestorsOf(loop, each(replay.outputs, &Output::part));
  replay.carries =
      bringForward(loop.carries, [&](const Carry& carry) { return needed.contains(carry.current); });
  std::erase_if(replay.sequences,
                [&](const Sequence& sequence) { return !needed.contains(sequence.element); });
  replay.body = builder.graph().newRegion();
  for (Node* node : loop.body->nodes)
    if (node->op == Op::Require || anyIn(node->results, needed)) replay.body->nodes.push_back(node);
  return replay;
}

/// Tiles of rows all run the same steps, so only the first counts them.
void countSteps(Builder& builder, const LoopPlace& place, TapeId tape, Value* steps) {
  Value* zero = builder.sizeValue(0);
  Value* isFirst = builder.add(Op::Equal, {builder.sizeValue(place.offset), zero});
  builder.addNode(Op::CountSteps, {builder.add(Op::Select, {isFirst, steps, zero})}, tape);
}

/// Runs the segments in [begin, end), recording as it goes. Gives the loop's results in `results`.
Recording runSegments(Builder& builder, const Loop& loop, const Recording& before,
                      const Recording::Replay& range, Cloner& results) {
  TileBuilder tiles(builder, loop.capacity, before.segment(), range.begin, range.end);
  Builder& body = tiles.body();
  const Values carries = addCarries(tiles, range.carries);
  Recording recording = before.heldIn(addCarries(tiles, before.values()));

  const Size start = tiles.tile().start();
  recording.offerSnapshot(body, carries, body.sizeValue(start), range.end);
  const Loop steps = copySteps(tiles, cutSequences(tiles, loop), carries);
  recording.writeSegment(body, each(steps.outputs, &Output::whole), body.sizeValue(start));

  setNext(tiles.tile().carries, each(steps.carries, &Carry::final) + recording.values());
  const size_t taped = recording.tapes().size();
  for (size_t i = taped; i < steps.outputs.size(); ++i) tiles.addOutput(steps.outputs[i].whole, 0);
  const Tile done = tiles.finish();
  results.map(loop.stepsRun, loop.mayBreak() ? done.finalEnd : range.end);
  results.map(each(loop.carries, &Carry::final), each(done.carries, &Carry::final));
  for (size_t i = taped; i < loop.outputs.size(); ++i)
    results.map(loop.outputs[i].whole, done.outputs[i - taped].whole);
  return before.heldIn(each(done.carries, &Carry::final));
}

/// A forward loop whose first run has been built.
struct Writer {
  TapeId tape;
  Origin origin;
  LoopPlace place;
  Loop replay;
  Recording recording;  // As the last reader in its region left it.
  bool hasBeenRead = false;
};

class Checkpointer {
 public:
  Checkpointer(Function& function, const Thresholds& thresholds)
      : function_(function), thresholds_(thresholds), bounds_(function), survey_(surveyTapes(function)) {}

  void run() {
    assignTapes();
    rewriteNodes(function_.graph, *function_.body,
                 [&](Builder& builder, Node& node) -> std::optional<Values> {
                   if (node.op != Op::Loop) return std::nullopt;
                   if (tapeOf_.contains(&node)) return rewriteWriter(builder, node);
                   for (const Value* operand : node.operands)
                     if (writerOf_.contains(operand))
                       return rewriteReader(builder, node, *writerOf_[operand]);
                   return std::nullopt;
                 });
  }

 private:
  /// For one worker, inside tiles.
  Size mostBytes(const Values& values) const { return bounds_.atMost(bytesOf(values)); }

  /// An inner loop runs once without its tape and again with it. Both count towards one line of the report,
  /// and so do the versions of a loop among which dims choose.
  void assignTapes() {
    const std::vector<const Node*> writers = bringForward(
        survey_.differentiated, [&](const Node* node) { return anyIn(node->results, survey_.stacks); });
    std::multimap<SourcePlace, std::vector<const Node*>> versionsAt;
    for (size_t i = 0; i < survey_.differentiated.size(); ++i) {
      const Node* node = survey_.differentiated[i];
      const auto [first, last] = versionsAt.equal_range(sourcePlaceOf(*node));
      // The loops of the library all stand at the line that called it.
      const auto sameLoop = std::find_if(first, last, [&](const auto& entry) {
        const Node& other = *entry.second.front();
        return anyIn(other.results, survey_.stacks) &&
               isUnbounded(other.get<LoopForm>().capacity) == isUnbounded(node->get<LoopForm>().capacity);
      });
      if (i >= writers.size() && sameLoop != last) {
        tapeOf_[node] = tapeOf_[sameLoop->second.front()];
        continue;
      }
      const auto excludes = [&](const Node* other) {
        return survey_.places[node].excludes(survey_.places[other]);
      };
      auto versions = std::find_if(
          first, last, [&](const auto& entry) { return std::ranges::all_of(entry.second, excludes); });
      if (versions == last) {
        versions = versionsAt.emplace(sourcePlaceOf(*node), std::vector<const Node*>{});
        tapeOf_[node] = {static_cast<int>(function_.tapes.size())};
        function_.tapes.push_back({node->origin});
      } else {
        tapeOf_[node] = tapeOf_[versions->second.front()];
      }
      versions->second.push_back(node);
      function_.tapes[tapeOf_[node].index].steps +=
          survey_.places[node].isTaken * node->get<LoopForm>().capacity;
    }
  }

  /// Notes what one version of a loop stores at each step.
  void addToTape(Tape& tape, const LoopPlace& place, const Size& stepBytes) {
    if (stepBytes == 0) return;
    tape.stepBytes += place.isTaken * bounds_.atMost(place.copies) * stepBytes;
    if (!tape.segment.empty()) return;
    tape.pin = kStoreEverything;
    tape.segment = function_.graph.newSymbol("segment");
    tape.slots = function_.graph.newSymbol("slots");
  }

  Values rewriteWriter(Builder& builder, Node& node) {
    const LoopPlace& place = survey_.places[&node];
    Tape& tape = function_.tapes[tapeOf_[&node].index];
    Loop loop = Loop::of(node);
    const Loop replay = replayOf(builder, loop, survey_.replayable);
    const Values parts = each(replay.outputs, &Output::part);
    const Size stepBytes = mostBytes(parts);
    const bool isPinned = loop.pin != CheckpointPin{};

    Cloner results;
    if (stepBytes == 0 ||
        (!isPinned && provablyAtMost(stepBytes * loop.capacity, thresholds_.negligibleTapeBytes))) {
      builder.region()->nodes.push_back(&node);
      std::erase_if(loop.outputs,
                    [&](const Output& output) { return !survey_.stacks.contains(output.whole); });
      addToTape(tape, place, mostBytes(each(loop.outputs, &Output::part)));
    } else {
      const Values carries = each(replay.carries, &Carry::current);
      addToTape(tape, place, stepBytes);
      tape.snapshotBytes +=
          place.isTaken * bounds_.atMost(place.copies) * mostBytes(carries + Values{loop.index});
      tape.pin = loop.pin;
      const Recording empty(builder, Size::symbol(tape.segment), Size::symbol(tape.slots), parts, carries);
      const Recording::Replay all{builder.sizeValue(0), loop.count, each(loop.carries, &Carry::initial)};
      const Recording recording = runSegments(builder, loop, empty, all, results);
      writers_.push_back({tapeOf_[&node], node.origin, place, replay, recording});
      for (const Output& output : replay.outputs) writerOf_[output.whole] = &writers_.back();
    }
    countSteps(builder, place, tapeOf_[&node], results[loop.stepsRun]);
    return results[node.results];
  }

  Values rewriteReader(Builder& builder, const Node& node, Writer& writer) {
    const LoopPlace& place = survey_.places[&node];
    Loop loop = Loop::of(node);
    TileBuilder tiles(builder, loop.capacity, writer.recording.segment(), builder.sizeValue(0), loop.count);
    tiles.tile().form.reverse = true;
    const Size start = tiles.tile().start();
    const Size length = tiles.tile().length();
    Builder& body = tiles.body();
    const Values carries = addCarries(tiles, each(loop.carries, &Carry::initial));
    Recording recording = writer.recording.heldIn(addCarries(tiles, writer.recording.values()));

    Builder replaying(function_.graph, body.region(), writer.origin);
    const Recording::Replay range =
        recording.rewind(replaying, body.sizeValue(start), body.sizeValue(start + length));
    Cloner unused;
    recording = runSegments(replaying, writer.replay, recording, range, unused);
    dropChecks(*body.region());
    countSteps(replaying, place, writer.tape, replaying.add(Op::Sub, {range.end, range.begin}));

    Cloner tapes;
    tapes.map(each(writer.replay.outputs, &Output::whole), recording.tapes());
    for (Sequence& sequence : loop.sequences) {
      const bool isTaped = tapes[sequence.whole] != sequence.whole;
      sequence.whole = body.slice(tapes[sequence.whole], 0, isTaped ? 0 : start, length);
    }
    const Loop steps = copySteps(tiles, loop, carries);

    setNext(tiles.tile().carries, each(steps.carries, &Carry::final) + recording.values());
    for (const Output& output : steps.outputs) tiles.addOutput(output.whole, 0);
    const Tile done = tiles.finish();
    Values finals = each(done.carries, &Carry::final);
    Tape& tape = function_.tapes[writer.tape.index];
    (writer.hasBeenRead ? tape.laterReaders : tape.firstReaders) +=
        place.isTaken * bounds_.atMost(exactQuotient(place.runs, writer.place.runs).value_or(1));
    if (place.region == writer.place.region) {
      writer.recording = recording.heldIn(finals);
      writer.hasBeenRead = true;
    }
    finals.resize(carries.size());
    return Values{loop.count} + finals + each(done.outputs, &Output::whole);
  }

  Function& function_;
  const Thresholds& thresholds_;
  TileBounds bounds_;
  TapeSurvey survey_;
  std::unordered_map<const Node*, TapeId> tapeOf_;
  std::deque<Writer> writers_;
  std::unordered_map<const Value*, Writer*> writerOf_;  // By the stacks that no longer exist.
};

/// No workspace could hold a row for each step of a loop that only data ends.
void expectNoUnboundedStacks(const Function& function) {
  forEachNode(*function.body, [](const Node& node) {
    for (const Value* result : node.results) {
      if (node.regions.empty() || std::ranges::none_of(result->shape(), isUnbounded)) continue;
      throw InternalError("{}: a loop that only data ends still stores every step", node.origin.span.place());
    }
  });
}

}  // namespace

void checkpointLoops(Function& function, const Target& target) {
  Checkpointer(function, target.thresholds).run();
  expectNoUnboundedStacks(function);
}

}  // namespace kiln::tapes
