#include "compiler/schedule/lowering/loop_nest.h"

#include <algorithm>
#include <span>
#include <utility>

#include "compiler/schedule/fusion/interior.h"
#include "compiler/schedule/fusion/sweep_axes.h"
#include "compiler/schedule/lowering/size_classes.h"

namespace kiln::schedule {
namespace {

using ir::DType;
using ir::Size;

/// A costlier body is not written twice for the sake of an unmasked main loop.
constexpr int kMaxRepeatedCost = 56;
/// An unrolled loop of no more steps is written out here, which compiles faster.
constexpr int64_t kMaxWrittenSteps = 2;

/// The most vectors in a short row: one that is summed along, and one that is not.
constexpr int64_t kShortReducedRow = 4;
constexpr int64_t kShortKeptRow = 2;

SharedRange sharedRange(const Sweep& sweep, const NestAxes& axes, const Thresholds& thresholds,
                        Declarations& declarations) {
  const int axis = *axes.shared;
  const Size others =
      ir::elementCount(ir::sizesAt(sweep.extents, ir::otherAxes({axis}, sweep.extents.size())));
  const int64_t grain = axis == axes.vector ? std::max<int64_t>(axes.lanes, thresholds.minSharedElements) : 1;
  return {declarations.newSymbol("begin"), declarations.newSymbol("end"), sweep.extents[axis], grain,
          ir::ceilDiv(others * axes.cycleShare, kSharesPerCycle)};
}

/// Whether a sweep may have far more positions than any tensor that it touches, as a sum over all pairs has.
bool outgrowsItsTensors(const Sweep& sweep, const Thresholds& thresholds) {
  const auto spansIt = [&](const auto& item) {
    const View& view = item.access.view;
    if (!view.buffer) return false;
    ir::Shape others;
    for (size_t axis = 0; axis < sweep.extents.size(); ++axis) {
      if (view.address.strides[axis] == 0) others.push_back(sweep.extents[axis]);
    }
    return hasAtMost(others, thresholds.maxRegisterElements);
  };
  return std::ranges::none_of(sweep.terms, spansIt) && std::ranges::none_of(sweep.outputs, spansIt);
}

class LoopWriter {
 public:
  LoopWriter(const Sweep& sweep, const NestAxes& axes, const Thresholds& thresholds,
             Declarations& declarations, const std::optional<SharedRange>& range, bool hasShortRows = false)
      : sweep_(sweep),
        axes_(axes),
        thresholds_(thresholds),
        declarations_(declarations),
        range_(range),
        hasShortRows_(hasShortRows),
        position_(sweep.extents.size()) {
    const bool isInnermost = axes.vector && (sweep.reducedAxes.empty() || isReduced(sweep, *axes.vector));
    if (isInnermost && !axes.unrolled && !hasShortRows) interior_ = interiorOf(sweep, thresholds);
  }

  Block write() {
    Block nested;
    block_ = &nested;
    const ir::Axes kept = vectorLast(ir::otherAxes(sweep_.reducedAxes, sweep_.extents.size()));
    nest(kept, [&] { sweep_.reducedAxes.empty() ? body().emit({}) : reduce(); });
    return nested;
  }

 private:
  using Inner = std::function<void()>;
  using Accumulators = std::vector<const Variable*>;  // One place for each output.

  SweepBody body() {
    if (!isInside_) return {sweep_, position_, declarations_, *block_, axes_, count_};
    VectorAxis axes = axes_;
    axes.varying = interior_->sweep.termsVaryingAlong(axes.vector);
    return {interior_->sweep, position_, declarations_, *block_, std::move(axes)};
  }
  int64_t stepOf(int axis) const { return axis == axes_.vector ? axes_.lanes : 1; }

  ir::Axes vectorLast(ir::Axes axes) const {
    if (axes_.vector && std::erase(axes, *axes_.vector) > 0) axes.push_back(*axes_.vector);
    return axes;
  }

  void within(Block& block, const Inner& inner) {
    Block* outer = std::exchange(block_, &block);
    inner();
    block_ = outer;
  }

  void repeat(int axis, const Size& begin, const Size& end, int64_t step, Size& position,
              const Inner& inner) {
    const bool isUnrolled = axes_.unrolled && axis != axes_.rolled;
    const auto steps = ir::ceilDiv(end - begin, step).asConstant();
    if (steps && *steps <= (isUnrolled ? kMaxWrittenSteps : 1)) {
      for (int64_t i = 0; i < *steps; ++i) position = begin + i * step, inner();
      return;
    }
    For loop{declarations_.newSymbol("i"), begin, end, step,
             isUnrolled ? For::Kind::Unrolled : For::Kind::Ascending};
    position = Size::symbol(loop.symbol);
    const int outerLoops = ++loopCount_;
    within(loop.body, inner);
    // The innermost of several loops is left to run at full speed.
    const bool isInnermost = loopCount_ == outerLoops;
    loop.mayRunLong =
        !axes_.unrolled && outgrowsItsTensors(sweep_, thresholds_) && (!isInnermost || outerLoops == 1);
    block_->emplace_back(std::move(loop));
  }

  /// Whether a whole vector at the present position lies in the interior.
  Expr isInside() const {
    Expr all = flag(true);
    for (size_t axis = 0; axis < position_.size(); ++axis) {
      const Size &begin = interior_->begins[axis], &end = interior_->ends[axis];
      if (begin != 0) all = infix(std::move(all), "&", infix(position_[axis], ">=", begin));
      if (end != sweep_.extents[axis] || axis == axes_.vector)
        all = infix(std::move(all), "&", infix(position_[axis] + stepOf(axis), "<=", end));
    }
    return all;
  }

  /// `begin` is a multiple of the axis's step, and so is `end` unless it is the extent.
  void stepAlong(int axis, const Size& begin, const Size& end, const Inner& inner) {
    Size& position = position_[axis];
    const int64_t step = stepOf(axis);
    const Size extent = ir::maximum(sweep_.extents[axis], 0);
    const Size tail = ir::floorDiv(extent, step) * step;
    const auto partial = [&](const Size& count) {
      count_ = count;
      inner();
      count_.reset();
    };
    if (interior_ && axis == axes_.vector) {
      return repeat(axis, begin, end, step, position, [&] {
        If choice{isInside()};
        isInside_ = true;
        within(choice.then, inner);
        isInside_ = false;
        within(choice.otherwise, [&] { partial(extent - position); });
        block_->emplace_back(std::move(choice));
      });
    }
    if (tail == extent) return repeat(axis, begin, end, step, position, inner);
    if (hasShortRows_ || (sweep_.cost() > kMaxRepeatedCost && !axes_.unrolled)) {
      return repeat(axis, begin, end, step, position, [&] { partial(extent - position); });
    }
    repeat(axis, begin, ir::minimum(end, tail), step, position, inner);
    position = tail;
    if (ir::provablyAtMost(tail + 1, end)) return partial(extent - tail);
    If last{infix(end, ">", tail)};
    within(last.then, [&] { partial(extent - tail); });
    block_->emplace_back(std::move(last));
  }

  void nest(std::span<const int> axes, const Inner& inner) {
    if (axes.empty()) return inner();
    const int axis = axes[0];
    const auto rest = [&] { nest(axes.subspan(1), inner); };
    if (axis != axes_.shared) return stepAlong(axis, 0, sweep_.extents[axis], rest);
    stepAlong(axis, Size::symbol(range_->begin), Size::symbol(range_->end), rest);
  }

  DType dtypeOf(const Sweep::Output& output) const { return sweep_.terms[output.term].dtype; }

  bool sumsInBlocks(const Sweep::Output& output) const {
    if (output.combiner != ir::Combiner::Sum || !ir::isFloat(dtypeOf(output))) return false;
    ir::Shape steps;
    for (const int axis : sweep_.reducedAxes) {
      const bool isShort = hasShortRows_ && axis == axes_.vector;
      steps.push_back(isShort ? kShortReducedRow : ir::ceilDiv(sweep_.extents[axis], stepOf(axis)));
    }
    const int64_t block = thresholds_.sumBlock;
    return !hasAtMost(steps, isSingle(dtypeOf(output)) ? 4 * block : block * block);
  }

  const Variable* defineAccumulator(const char* name, ir::Combiner combiner, DType dtype) {
    ir::Literal identity = ir::identityOf(combiner, dtype);
    // Adding to minus zero changes nothing at all, so straight-line code drops the first addition.
    const bool isFloatSum = combiner == ir::Combiner::Sum && ir::isFloat(dtype);
    if (isFloatSum && axes_.unrolled && !hasAtMost(sweep_.extents, 0)) identity.setFloat(0, -0.0);
    const Variable* variable = declarations_.add(Variable{name, dtype, axes_.lanes});
    block_->emplace_back(Define{variable, splat(identity, axes_.lanes), true});
    return variable;
  }

  void reduce() {
    Accumulators totals;
    for (const Sweep::Output& output : sweep_.outputs) {
      const DType dtype = sumsInBlocks(output) ? DType::F64 : dtypeOf(output);
      totals.push_back(output.combiner ? defineAccumulator("total", *output.combiner, dtype) : nullptr);
    }
    const ir::Axes reduced = vectorLast(sweep_.reducedAxes);
    nest(std::span(reduced).first(reduced.size() - 1), [&] { reduceInnermost(reduced.back(), totals); });

    for (size_t i = 0; i < totals.size(); ++i) {
      const Sweep::Output& output = sweep_.outputs[i];
      if (!output.combiner) continue;
      Expr total = totals[i];
      if (reduced.back() == axes_.vector) total = call(reductionName(*output.combiner), {total});
      body().store(output.access, totals[i]->dtype == dtypeOf(output) ? total : cast(total, dtypeOf(output)));
    }
  }

  void reduceInnermost(int axis, const Accumulators& totals) {
    const Size& extent = sweep_.extents[axis];
    const auto blocked = [&](const Sweep::Output& output) { return sumsInBlocks(output); };
    if (std::none_of(sweep_.outputs.begin(), sweep_.outputs.end(), blocked)) {
      return stepAlong(axis, 0, extent, [&] { body().emit(totals); });
    }
    const int64_t blockLength = thresholds_.sumBlock * stepOf(axis);
    Size blockStart;
    repeat(axis, 0, extent, blockLength, blockStart, [&] {
      Accumulators partials = totals;
      for (size_t i = 0; i < totals.size(); ++i) {
        const Sweep::Output& output = sweep_.outputs[i];
        if (blocked(output)) partials[i] = defineAccumulator("partial", ir::Combiner::Sum, dtypeOf(output));
      }
      stepAlong(axis, blockStart, ir::minimum(blockStart + blockLength, extent),
                [&] { body().emit(partials); });
      for (size_t i = 0; i < totals.size(); ++i) {
        if (partials[i] == totals[i]) continue;
        block_->emplace_back(Assign{totals[i], infix(totals[i], "+", cast(partials[i], DType::F64))});
      }
    });
  }

  const Sweep& sweep_;
  const NestAxes& axes_;
  const Thresholds& thresholds_;
  Declarations& declarations_;
  const std::optional<SharedRange>& range_;
  bool hasShortRows_;
  Block* block_ = nullptr;
  std::vector<Size> position_;
  std::optional<Size> count_;
  std::optional<Interior> interior_;
  bool isInside_ = false;
  int loopCount_ = 0;
};

}  // namespace

LoopNest emitLoopNest(const Sweep& sweep, const NestAxes& axes, const Thresholds& thresholds,
                      Declarations& declarations) {
  LoopNest loops;
  if (axes.shared) loops.range = sharedRange(sweep, axes, thresholds, declarations);
  loops.body = LoopWriter(sweep, axes, thresholds, declarations, loops.range).write();
  if (axes.shortRowLanes) {
    NestAxes narrow = axes;
    narrow.lanes = *axes.shortRowLanes;
    const int64_t vectors = isReduced(sweep, *axes.vector) ? kShortReducedRow : kShortKeptRow;
    If choice{infix(sweep.extents[*axes.vector], "<=", vectors * narrow.lanes),
              LoopWriter(sweep, narrow, thresholds, declarations, loops.range, true).write(),
              std::move(loops.body)};
    loops.body = {std::move(choice)};
  }
  return loops;
}

}  // namespace kiln::schedule
