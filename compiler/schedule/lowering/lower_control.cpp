#include "compiler/schedule/lowering/lower_control.h"

#include "compiler/analysis/size_conditions.h"
#include "compiler/analysis/uses.h"
#include "compiler/analysis/write_chain.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"
#include "compiler/schedule/lowering/lower_region.h"

namespace kiln::schedule {
namespace {

using ir::Op;
using ir::Size;
using ir::Value;

/// Finds places for the results of a node with regions, given which buffers it reads.
class ResultPlaces {
 public:
  ResultPlaces(Emitter& emitter, Storage& storage, const ir::Node& node)
      : emitter_(emitter), storage_(storage) {
    for (Value* input : ir::inputsOf(node)) {
      const Value* root = rootOf(input);
      if (const auto view = root ? emitter.storageOf(root) : std::nullopt) ++reads_[view->buffer];
    }
  }

  /// In a buffer that the node does not read.
  View apart(const Value* result) {
    return storage_.place(result,
                          {.accepts = [&](const View& view) { return !reads_.contains(view.buffer); }});
  }

  /// Over the initial value, if only this carry reads it.
  View forCarry(const ir::Carry& carry) {
    const std::optional<View> view = overOneOf(carry.final, {carry.initial});
    return view ? *view : apart(carry.final);
  }

  /// Over one of the `olds`, if the node reads its buffer in no other way.
  std::optional<View> overOneOf(const Value* result, const ir::Values& olds) {
    for (const Value* old : olds) {
      const auto view = emitter_.storageOf(old);
      if (!view || reads_[view->buffer] != 1 || emitter_.keepsInRegisters(old->shape())) continue;
      if (const auto taken = storage_.takeOver(result, old)) {
        ++reads_[view->buffer];  // No other result may have it too.
        return taken;
      }
    }
    return std::nullopt;
  }

  /// A branch sees for itself when it may overwrite what it reads.
  View forBranches(const Value* result, const ir::Values& updated) {
    for (const Value* old : updated) {
      if (emitter_.keepsInRegisters(result->shape())) break;
      if (const auto view = storage_.takeOver(result, old)) return *view;
    }
    const auto isSafe = [&](const View& view) {
      return !reads_.contains(view.buffer) || storage_.endsNow(view.buffer);
    };
    return storage_.place(result, {.accepts = isSafe, .overwrites = isSafe});
  }

 private:
  Emitter& emitter_;
  Storage& storage_;
  std::unordered_map<const Buffer*, int> reads_;
};

/// Zeroes the positions [begin, end) along an axis.
void zeroRange(Emitter& emitter, const View& view, const ir::Shape& shape, int axis, const Size& begin,
               const Size& end) {
  const Size length = emitter.bind("rest", ir::maximum(end - begin, 0), shape[axis]);
  const ir::Window window = ir::Window::along(shape, axis, begin, length);
  emitter.fillWithZeros(view.windowed(window), window.shape);
}

class LoopLowering {
 public:
  LoopLowering(Emitter& emitter, Storage& storage, const ir::Node& node)
      : emitter_(emitter), node_(node), loop_(ir::Loop::of(node)) {
    ResultPlaces places(emitter, storage, node);
    if (loop_.mayBreak()) stepsRun_ = places.apart(loop_.stepsRun);
    for (const ir::Carry& carry : loop_.carries) finals_.push_back(places.forCarry(carry));
    for (const ir::Output& output : loop_.outputs) stacks_.push_back(places.apart(output.whole));
  }

  void emit() {
    count_ = emitter_.sizeOf(loop_.count);
    if (const std::string* symbol = count_.asSymbol(); symbol && !ir::knownSize(loop_.count)) {
      emitter_.limitSymbol(*symbol, loop_.capacity);
    }
    for (const ir::Sequence& sequence : loop_.sequences)
      sequences_.push_back(emitter_.inMemory(sequence.whole));
    emitter_.emitLoop(node_, kernelName(),
                      [&](bool isKernel) { isKernel ? emitKernel() : emitSteps(finals_); });
    if (!loop_.mayBreak()) emitter_.setPosition(loop_.stepsRun, count_);
    if (!stacks_.empty() && !loop_.runsToCapacity() && loop_.zeroesRest) zeroUnwrittenRows();
  }

 private:
  /// After the last carry that the user named.
  std::string kernelName() const {
    for (auto carry = loop_.carries.rbegin(); carry != loop_.carries.rend(); ++carry) {
      if (!carry->current->name.empty()) return "loop_" + carry->current->name;
    }
    return "loop";
  }

  /// Small carries are the kernel's own variables, so that they can stay in registers.
  void emitKernel() {
    std::vector<View> carries = finals_;
    for (size_t i = 0; i < carries.size(); ++i) {
      const Value* current = loop_.carries[i].current;
      if (emitter_.keepsCarryLocally(current->type, *finals_[i].buffer))
        carries[i] = emitter_.allocate(current->type, current->name);
    }
    emitSteps(carries);
    for (size_t i = 0; i < carries.size(); ++i)
      emitter_.copy(carries[i], loop_.carries[i].final->shape(), finals_[i]);
  }

  void emitSteps(const std::vector<View>& carries) {
    for (size_t i = 0; i < carries.size(); ++i) {
      emitter_.copy(loop_.carries[i].initial, carries[i]);
      emitter_.setStorage(loop_.carries[i].current, carries[i]);
    }
    if (loop_.mayBreak()) emitter_.assign(stepsRun_, count_);
    CarryRings rings(emitter_, swappable(carries), count_);
    emitter_.repeat(count_, loop_.reverse, [&](const Size& index) {
      emitStep(index, carries, rings);
      rings.endStep(loop_.reverse ? count_ - 1 - index : index);
    });
    rings.endLoop();
  }

  /// State stays where an undo log expects it.
  std::vector<View> swappable(const std::vector<View>& carries) const {
    std::vector<View> places;
    for (size_t i = 0; i < carries.size() && !loop_.mayBreak(); ++i) {
      const ir::Shape& shape = loop_.carries[i].current->shape();
      const auto sharesBuffer = [&](const View& other) { return other.buffer == carries[i].buffer; };
      if (emitter_.swapsCarries(shape) && carries[i].buffer->place != Buffer::Place::State &&
          carries[i].isDense(shape) && std::ranges::count_if(carries, sharesBuffer) == 1 &&
          std::ranges::none_of(stacks_, sharesBuffer))
        places.push_back(carries[i]);
    }
    return places;
  }

  void emitStep(const Size& index, const std::vector<View>& carries, CarryRings& rings) {
    emitter_.context().inLoop = true;
    emitter_.setPosition(loop_.index, index);
    for (size_t i = 0; i < sequences_.size(); ++i)
      emitter_.setStorage(loop_.sequences[i].element, sequences_[i].row(index));

    ir::Region body{{}, loop_.body->nodes, {}};
    std::vector<Destination> destinations;
    const auto leave = [&](Value* value, Destination destination) {
      body.results.push_back(value);
      destinations.push_back(std::move(destination));
    };
    for (size_t i = 0; i < carries.size(); ++i) leave(loop_.carries[i].next, {carries[i]});
    for (size_t i = 0; i < stacks_.size(); ++i) leave(loop_.outputs[i].part, {stacks_[i].row(index), true});
    if (loop_.mayBreak()) {
      const ir::Type& type = loop_.proceed->type;
      leave(loop_.proceed, {emitter_.keepsOnHost(loop_.proceed) ? emitter_.allocateOnHost(type, "proceed")
                                                                : emitter_.allocate(type, "proceed"),
                            true});
    }
    emitter_.emitBody(node_, body, [&] { lowerRegion(emitter_, body, destinations, &rings); });

    if (!loop_.mayBreak()) return;
    If last{infix(emitter_.read(destinations.back().view), "==", 0)};
    last.then = emitter_.nested([&] {
      emitter_.assign(stepsRun_, loop_.reverse ? count_ - index : index + 1);
      emitter_.emit(Jump::Break);
    });
    emitter_.emit(std::move(last));
  }

  void zeroUnwrittenRows() {
    const Size steps = emitter_.sizeOf(loop_.stepsRun);
    for (size_t i = 0; i < stacks_.size(); ++i) {
      const ir::Shape& shape = loop_.outputs[i].whole->shape();
      if (loop_.reverse && loop_.mayBreak()) zeroRange(emitter_, stacks_[i], shape, 0, 0, count_ - steps);
      zeroRange(emitter_, stacks_[i], shape, 0, loop_.reverse ? count_ : steps, loop_.capacity);
    }
  }

  Emitter& emitter_;
  const ir::Node& node_;
  ir::Loop loop_;
  Size count_;
  View stepsRun_;  // If it may break.
  std::vector<View> finals_;
  std::vector<View> stacks_;
  std::vector<View> sequences_;
};

/// The outer values like an output, of which each piece of a tile reads just the rows that it gives. So the
/// output may take the place of one.
ir::Values rewrittenBy(const ir::Tile& tile, size_t output) {
  const Value* whole = tile.outputs[output].whole;
  const std::optional<int> axis = tile.form.outputAxes[output];
  if (!axis || !tile.coversExtent() || tile.mayStop()) return {};
  const analysis::Uses uses(*tile.body, analysis::Uses::Depth::Outermost);
  ir::Values olds = capturesOf(*tile.body);
  std::erase_if(olds, [&](const Value* old) {
    return old->type != whole->type || !std::ranges::all_of(uses.of(old), [&](const ir::Node* user) {
             const auto* window = user ? std::get_if<ir::Window>(&user->attribute) : nullptr;
             return window && window->starts[*axis] == tile.start() &&
                    window->shape[*axis] == tile.length() && window->steps[*axis] == 1;
           });
  });
  return olds;
}

class TileLowering {
 public:
  TileLowering(Emitter& emitter, Storage& storage, const ir::Node& node)
      : emitter_(emitter), node_(node), tile_(ir::Tile::of(node)), form_(tile_.form) {
    ResultPlaces places(emitter, storage, node);
    if (tile_.mayStop()) finalEnd_ = places.apart(tile_.finalEnd);
    for (const ir::Carry& carry : tile_.carries) carries_.push_back(places.forCarry(carry));
    for (size_t i = 0; i < tile_.outputs.size(); ++i) {
      const std::optional<View> old = places.overOneOf(tile_.outputs[i].whole, rewrittenBy(tile_, i));
      wholes_.push_back(old ? *old : places.apart(tile_.outputs[i].whole));
      areFresh_.push_back(!old);
    }
  }

  void emit() {
    for (size_t i = 0; i < carries_.size(); ++i) {
      emitter_.copy(tile_.carries[i].initial, carries_[i]);
      emitter_.setStorage(tile_.carries[i].current, carries_[i]);
    }
    begin_ = emitter_.sizeOf(tile_.begin);
    end_ = emitter_.sizeOf(tile_.end);
    const Size mostTiles = emitter_.upperBound(ir::ceilDiv(form_.extent, form_.size));
    const Size count =
        emitter_.bind("tiles", ir::maximum(ir::ceilDiv(end_ - begin_, form_.size), 0), mostTiles);
    emitter_.limitSymbol(form_.start, form_.extent);
    emitter_.limitSymbol(form_.length, ir::minimum(form_.size, form_.extent));

    if (tile_.mayStop()) emitter_.assign(finalEnd_, end_);
    const auto emitOne = [&](const Size& index) { emitTile(index); };
    form_.parallel
        ? emitter_.emitTasks(node_, {count, mostTiles, emitOne})
        : emitter_.emitPieces(node_, end_, [&] { emitter_.repeat(count, form_.reverse, emitOne); });
    if (!tile_.mayStop()) emitter_.setPosition(tile_.finalEnd, end_);
    if (!wholes_.empty() && !tile_.coversExtent() && form_.zeroesRest) zeroUnwrittenParts();
  }

 private:
  void zeroUnwrittenParts() {
    const Size end = emitter_.sizeOf(tile_.finalEnd);
    for (size_t i = 0; i < wholes_.size(); ++i) {
      const ir::Shape& shape = tile_.outputs[i].whole->shape();
      const int axis = form_.outputAxes[i].value_or(0);
      zeroRange(emitter_, wholes_[i], shape, axis, form_.outputAxes[i] ? end : ir::ceilDiv(end, form_.size),
                shape[axis]);
    }
  }

  void emitTile(const Size& index) {
    emitter_.emit(Bind{form_.start, begin_ + index * form_.size});
    emitter_.emit(Bind{form_.length, ir::minimum(form_.size, end_ - tile_.start())});
    std::vector<Destination> destinations;
    destinations.reserve(tile_.body->results.size());
    for (const View& carry : carries_) destinations.push_back({carry});
    for (size_t i = 0; i < wholes_.size(); ++i) {
      const auto axis = form_.outputAxes[i];
      const ir::Shape& shape = tile_.outputs[i].part->shape();
      const View place =
          axis ? wholes_[i].windowed(ir::Window::along(shape, *axis, tile_.start(), shape[*axis]))
               : wholes_[i].row(index);
      destinations.push_back({place, areFresh_[i]});
    }
    ir::Region body{{},
                    tile_.body->nodes,
                    each(tile_.carries, &ir::Carry::next) + each(tile_.outputs, &ir::Output::part)};
    if (!tile_.mayStop())
      return emitter_.emitBody(node_, body, [&] { lowerRegion(emitter_, body, destinations); });

    body.results.push_back(tile_.nextEnd);
    destinations.push_back({finalEnd_, true});
    lowerRegion(emitter_, body, destinations);
    emitter_.emit(If{infix(emitter_.read(finalEnd_), "<=", tile_.start() + tile_.length()), {Jump::Break}});
  }

  Emitter& emitter_;
  const ir::Node& node_;
  ir::Tile tile_;
  const ir::TileForm& form_;
  Size begin_;
  Size end_;
  View finalEnd_;  // If it may stop.
  std::vector<View> carries_;
  std::vector<View> wholes_;
  std::vector<bool> areFresh_;  // Otherwise the output replaces something that the tile reads.
};

Block lowerArm(Emitter& emitter, const ir::Node& node, int arm, const ir::Region& region,
               const std::vector<Destination>& destinations) {
  return emitter.nested([&] {
    Size& isTaken = emitter.context().isTaken;
    isTaken = ir::minimum(isTaken, analysis::indicatorOf(node, arm).value_or(1));
    emitter.emitBody(node, region, [&] { lowerRegion(emitter, region, destinations); });
  });
}

/// Each result gets a buffer that, in a call which does not replay, is that of the kept value under a new
/// name. So the old buffer's life ends early only where there is a replay, and where there is none nothing is
/// copied.
void lowerReplay(Emitter& emitter, Storage& storage, const ir::Node& node) {
  std::unordered_map<const Buffer*, const Buffer*> successors;
  const auto continuedPlace = [&](const Value* kept) -> std::optional<View> {
    std::optional<View> view = emitter.storageOf(kept);
    const Buffer* old = view ? view->buffer : nullptr;
    if (!old || old->place != Buffer::Place::Workspace || !storage.owns(old)) return std::nullopt;
    if (!successors.contains(old)) {
      if (!storage.endsNow(old)) return std::nullopt;
      storage.adopt(successors[old] = emitter.continueBuffer(*old, *analysis::indicatorOf(node, 1)));
    }
    view->buffer = successors[old];
    return view;
  };

  ResultPlaces places(emitter, storage, node);
  std::vector<Destination> all, copied;
  ir::Region copies;
  for (size_t i = 0; i < node.results.size(); ++i) {
    Value* kept = node.regions[1]->results[i];
    const std::optional<View> view = continuedPlace(kept);
    all.push_back({view ? storage.settle(node.result(i), *view) : places.apart(node.result(i))});
    if (view) continue;
    copied.push_back(all.back());
    copies.results.push_back(kept);
  }
  emitter.emit(If{emitter.scalarOf(node.operand(0)), lowerArm(emitter, node, 0, *node.regions[0], all),
                  lowerArm(emitter, node, 1, copies, copied)});
}

}  // namespace

void lowerIf(Emitter& emitter, Storage& storage, const ir::Node& node) {
  if (analysis::isReplay(node)) return lowerReplay(emitter, storage, node);
  ResultPlaces places(emitter, storage, node);
  std::vector<Destination> destinations;
  destinations.reserve(node.results.size());
  for (const Value* result : node.results)
    destinations.push_back({places.forBranches(result, analysis::basesOf(result))});
  emitter.emit(If{emitter.scalarOf(node.operand(0)),
                  lowerArm(emitter, node, 0, *node.regions[0], destinations),
                  lowerArm(emitter, node, 1, *node.regions[1], destinations)});
}

void lowerLoop(Emitter& emitter, Storage& storage, const ir::Node& node) {
  LoopLowering(emitter, storage, node).emit();
}

void lowerTile(Emitter& emitter, Storage& storage, const ir::Node& node) {
  TileLowering(emitter, storage, node).emit();
}

}  // namespace kiln::schedule
