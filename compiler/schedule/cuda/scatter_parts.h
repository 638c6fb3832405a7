#pragma once

#include "compiler/schedule/cuda/gpu_loop_writer.h"
#include "compiler/schedule/lowering/emitter.h"

namespace kiln::schedule {

/// Takes the sweep of a scatter apart into where each position writes and what it adds there.
class ScatterParts {
 public:
  using Position = GpuLoopWriter::Position;

  /// The sweep has been through `chooseGpuAxes`.
  explicit ScatterParts(const Sweep& sweep) : sweep_(sweep) {}

  const ir::Node& node() const { return *sweep_.outputs[0].node; }
  const View& view() const { return sweep_.outputs[0].access.view; }
  /// Where all that it writes into lies.
  View tensorIn(const Emitter& emitter) const { return emitter.storageOf(node().result()).value(); }
  ir::DType dtype() const { return view().buffer->dtype; }
  bool adds() const { return node().get<ir::Write>() == ir::Write::Add; }
  ir::Combiner combiner() const { return dtype() == ir::DType::Bool ? ir::Combiner::Max : ir::Combiner::Sum; }
  /// Those along which the indices stay the same and nothing collides, as in a row of an embedding.
  ir::Axes columnAxes() const;

  /// The offset in the buffer of the element that a position writes, less `base`; or -1 if there is none.
  Expr targetAt(GpuLoopWriter& writer, const Position& at, const ir::Size& base = 0) const;
  /// A sum of no terms, which changes nothing that it is added to.
  const Variable* defineTotal(GpuLoopWriter& writer) const;
  void addTermAt(GpuLoopWriter& writer, const Position& at, const Variable* total) const;

 private:
  const Sweep& sweep_;
};

/// Writes a scatter that needs no scratch, and applies the writes to each element in their order. A row, in
/// which they may collide, gets a thread; or a block, if `mayShareRows` and the rows are few and long.
void writeScatterInOrder(GpuLoopWriter& writer, const Sweep& sweep, bool mayShareRows);

}  // namespace kiln::schedule
