#include "compiler/schedule/cpu/transposed_blocks.h"

#include <algorithm>

namespace kiln::schedule {
namespace {

using ir::Size;

/// The blocks are on the stack, so the loads of a sweep with more take smaller ones.
constexpr int kMostFullBlocks = 2;

class BlockWriter {
 public:
  BlockWriter(Sweep sweep, const CpuAxes& axes, const Thresholds& thresholds, Declarations& declarations)
      : sweep_(std::move(sweep)),
        whole_(sweep_.extents),
        axes_(axes),
        thresholds_(thresholds),
        declarations_(declarations),
        along_(*axes.vector),
        across_(*axes.acrossBlocks) {
    int widest = 4;
    for (Sweep::Term& term : sweep_.terms) {
      if (!liesAcross(term.access, along_, across_)) continue;
      loads_.push_back(&term.access.view);
      widest = std::max(widest, ir::bytesOf(term.dtype));
    }
    side_ = thresholds.transposedSideBytes / widest / (loads_.size() > kMostFullBlocks ? 2 : 1);
  }

  LoopNest write() && {
    Size count = 1;
    for (size_t axis = 0; axis < whole_.size(); ++axis) count *= blocksAlong(axis);
    const Size positions = ir::minimum(whole_[along_], side_) * ir::minimum(whole_[across_], side_);
    const SharedRange range{declarations_.newSymbol("begin"), declarations_.newSymbol("end"), count, 1,
                            ir::ceilDiv(positions * axes_.cycleShare, kSharesPerCycle)};
    For blocks{declarations_.newSymbol("block"), Size::symbol(range.begin), Size::symbol(range.end)};
    narrowToBlock(Size::symbol(blocks.symbol), blocks.body);
    for (View* load : loads_) transpose(*load, blocks.body);

    NestAxes inner{static_cast<const VectorAxis&>(axes_)};
    const Size bytes = ir::elementCount(whole_) * ir::bytesOf(sweep_.outputs[0].access.view.buffer->dtype);
    inner.streams = infix(bytes, ">=", thresholds_.minStreamedBytes);
    for (Statement& statement : emitLoopNest(sweep_, inner, thresholds_, declarations_).body)
      blocks.body.push_back(std::move(statement));
    return {{std::move(blocks), Evaluate{call("finishStreams", {*inner.streams})}}, range};
  }

 private:
  bool isBlocked(int axis) const { return axis == along_ || axis == across_; }
  Size blocksAlong(int axis) const {
    return isBlocked(axis) ? ir::ceilDiv(whole_[axis], side_) : whole_[axis];
  }

  Size bind(const std::string& hint, const Size& value, Block& block) {
    const std::string symbol = declarations_.newSymbol(hint);
    block.emplace_back(Bind{symbol, value});
    return Size::symbol(symbol);
  }

  void narrowToBlock(Size index, Block& block) {
    for (int axis = whole_.size() - 1; axis >= 0; --axis) {
      const Size outer = axis == 0 ? 0 : bind("outer", ir::floorDiv(index, blocksAlong(axis)), block);
      const Size start =
          bind("start", (index - outer * blocksAlong(axis)) * (isBlocked(axis) ? side_ : 1), block);
      sweep_.extents[axis] =
          isBlocked(axis) ? bind("length", ir::minimum(whole_[axis] - start, side_), block) : 1;
      for (Sweep::Access* access : sweep_.accesses())
        access->view.address.offset += start * access->view.address.strides[axis];
      index = outer;
    }
  }

  void transpose(View& load, Block& block) {
    Buffer local{Buffer::Place::Local, load.buffer->dtype, "transposed"};
    local.capacity = side_ * side_;
    View copy{declarations_.add(std::move(local)), {0, std::vector<Size>(whole_.size())}};
    copy.address.strides[across_] = side_;
    copy.address.strides[along_] = 1;
    block.emplace_back(Allocate{copy.buffer});
    block.emplace_back(
        Evaluate{call("transpose", {sweep_.extents[along_], sweep_.extents[across_], load.pointer(),
                                    load.address.strides[along_], copy.pointer(true), side_})});
    load = copy;
  }

  Sweep sweep_;  // In the end, of one block.
  const ir::Shape whole_;
  const CpuAxes& axes_;
  const Thresholds& thresholds_;
  Declarations& declarations_;
  const int along_;
  const int across_;
  std::vector<View*> loads_;
  int64_t side_;
};

}  // namespace

bool liesAcross(const Sweep::Access& access, int strided, int dense) {
  if (!access.view.buffer || access.isIndirect()) return false;
  const Size& stride = access.view.address.strides[strided];
  return stride != 0 && stride != 1 && stride != -1 && access.view.address.strides[dense] == 1;
}

LoopNest emitInTransposedBlocks(Sweep sweep, const CpuAxes& axes, const Thresholds& thresholds,
                                Declarations& declarations) {
  return BlockWriter(std::move(sweep), axes, thresholds, declarations).write();
}

}  // namespace kiln::schedule
