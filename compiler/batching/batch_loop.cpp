// How `Batcher` takes a loop.

#include <algorithm>

#include "compiler/batching/batcher.h"
#include "compiler/ir/expr.h"

namespace kiln::batching {

using namespace analysis;
using namespace ir;

/// Where rows run different numbers of steps, the loop runs as long as any of them does, and masks the
/// others.
class Batcher::LoopBatcher {
 public:
  LoopBatcher(Batcher& outer, const Node& node)
      : outer_(outer),
        original_(Loop::of(node)),
        sums_(RunningSums::of(original_)),
        countsDiffer_(outer.varies(original_.count)),
        breaksDiffer_(original_.mayBreak() && (countsDiffer_ || outer.varies(original_.proceed))),
        counts_(countsDiffer_ ? outer.zeroWhereMasked(outer.batched(original_.count)) : nullptr),
        loop_(outer.builder_, original_.capacity, mostSteps()),
        step_(outer, loop_.body()) {
    Loop& loop = loop_.loop();
    loop.reverse = original_.reverse;
    loop.pin = original_.pin;
    loop.zeroesRest = original_.zeroesRest;
    if (const Node* negation = original_.proceed->producerIf(Op::BitXor)) step_.exit_ = negation->operand(0);
    outer.trackSums(sums_);
    outer.common_->shared.map(original_.index, loop.index);
  }

  void build() {
    enterBody();
    maskIdleRows();
    const Origin origin = step_.builder_.origin;
    step_.addAll(*original_.body);
    step_.builder_.origin = origin;
    leaveBody();
    takeResults(loop_.finish());
  }

 private:
  bool diverges() const { return countsDiffer_ || breaksDiffer_; }
  bool isSummed(const Carry& carry) const { return sums_.currents.contains(carry.current); }

  /// A reverse loop retraces its forward loop, which keeps their tape replayable.
  Value* mostSteps() {
    if (!countsDiffer_) return outer_.shared(original_.count);
    const auto found = outer_.mostSteps_.find(original_.count);
    return found != outer_.mostSteps_.end() ? found->second
                                            : outer_.builder_.reduce(counts_, Combiner::Max, {0});
  }

  /// In the form that `like` has.
  Value* formOf(Batcher& batcher, Value* value, const Value* like) {
    return outer_.varies(like) ? batcher.batched(value) : batcher.shared(value);
  }

  void define(Batcher& batcher, const Value* original, Value* copy) {
    if (copy->name.empty()) copy->name = original->name;
    outer_.varies(original) ? batcher.map(original, copy) : batcher.common_->shared.map(original, copy);
  }

  void enterBody() {
    for (const Carry& carry : original_.carries) {
      define(step_, carry.current, loop_.addCarry(formOf(outer_, carry.initial, carry.current)));
      if (isSummed(carry)) step_.mapSum(carry.current, loop_.addCarry(outer_.summed(carry.initial)));
    }
    for (const auto& [whole, element] : original_.sequences) {
      Value* steps = formOf(outer_, whole, element);
      define(step_, element,
             loop_.addSequence(outer_.varies(element) ? outer_.builder_.moveAxis(steps, 1, 0) : steps));
    }
  }

  /// True in the rows that have a step `offset` after the current one.
  Expr hasStep(int offset) {
    Builder& body = step_.builder_;
    const Expr index(body, body.broadcast(loop_.loop().index, {outer_.rows_}));
    return less(index + offset, index.with(counts_));
  }

  void maskIdleRows() {
    Builder& outer = outer_.builder_;
    if (breaksDiffer_) {
      Value* starts = outer_.mask_ ? outer_.mask_ : outer.filled({DType::Bool, {outer_.rows_}}, 1);
      if (countsDiffer_) starts = less(0, Expr(outer, counts_)).value();
      step_.mask_ = loop_.addCarry(starts);
      step_.mask_->name = "active";
      loop_.addCarry(outer.zeros({DType::I64, {outer_.rows_}}))->name = "steps_run";
    } else if (countsDiffer_) {
      step_.mask_ = hasStep(0).value();
    }
  }

  void leaveBody() {
    Builder& body = step_.builder_;
    Loop& loop = loop_.loop();
    auto made = loop.carries.begin();
    for (const Carry& carry : original_.carries) {
      Value* next = formOf(step_, carry.next, carry.current);
      made->next = diverges() ? body.select(step_.mask_, next, made->current) : next;
      ++made;
      if (isSummed(carry)) made++->next = step_.summed(carry.next);
    }
    for (const auto& [part, whole] : original_.outputs) {
      Value* rows = formOf(step_, part, whole);
      loop_.addOutput(diverges() && isReadAtIdleSteps(whole) ? step_.zeroWhereMasked(rows) : rows);
    }
    if (breaksDiffer_) {
      Expr goesOn(body, step_.rowsWhere({{original_.proceed, true}}));
      if (countsDiffer_) goesOn = goesOn & hasStep(1);
      made[0].next = goesOn.value();
      made[1].next = body.add(Op::Add, {made[1].current, body.cast(step_.mask_, DType::I64)});
      loop.proceed = body.reduce(goesOn.value(), Combiner::Max, {0});
    } else {
      loop.proceed = step_.shared(original_.proceed);
    }
  }

  /// A tape is read only by loops that run the same steps, and mask the same rows.
  bool isReadAtIdleSteps(const Value* whole) const {
    return !std::ranges::all_of(outer_.common_->uses.of(whole), [&](const Node* user) {
      if (!user || user->op != Op::Loop) return false;
      const Loop reader = Loop::of(*user);
      return (reader.count == original_.stepsRun ||
              (reader.count == original_.count && !original_.mayBreak())) &&
             std::ranges::count(reader.carries, whole, &Carry::initial) == 0;
    });
  }

  void takeResults(const Loop& made) {
    auto carry = made.carries.begin();
    for (const Carry& original : original_.carries) {
      define(outer_, original.final, carry++->final);
      if (isSummed(original)) outer_.mapSum(original.final, carry++->final);
    }
    for (size_t i = 0; i < made.outputs.size(); ++i) {
      const Value* whole = original_.outputs[i].whole;
      Value* steps = made.outputs[i].whole;
      define(outer_, whole, outer_.varies(whole) ? outer_.builder_.moveAxis(steps, 0, 1) : steps);
    }
    if (!diverges()) return define(outer_, original_.stepsRun, made.stepsRun);
    outer_.map(original_.stepsRun, breaksDiffer_ ? carry[1].final : counts_);
    outer_.mostSteps_[original_.stepsRun] = made.stepsRun;
  }

  Batcher& outer_;
  const Loop original_;
  const RunningSums sums_;
  const bool countsDiffer_;
  const bool breaksDiffer_;
  Value* const counts_;  // For each row, if they differ.
  LoopBuilder loop_;
  Batcher step_;
};

void Batcher::addLoop(const Node& node) { LoopBatcher(*this, node).build(); }

}  // namespace kiln::batching
