#pragma once

#include "compiler/schedule/cuda/gpu_loops.h"
#include "compiler/schedule/lowering/sweep_body.h"

namespace kiln::schedule {

/// Writes the nested statements of a kernel.
class GpuLoopWriter {
 public:
  using Position = std::vector<ir::Size>;
  using Inner = std::function<void()>;
  using AtIndex = std::function<void(const ir::Size&)>;
  using Condition = std::optional<Expr>;  // Nothing, if it always holds.

  GpuLoopWriter(const Threads& threads, Declarations& declarations)
      : threads_(threads), declarations_(declarations) {}

  const Threads& threads() const { return threads_; }
  /// The blocks that would have work.
  void setBlocks(ir::Size blocks) { loops_.blocks = std::move(blocks); }
  GpuLoops finish() { return std::move(loops_); }

  void add(Statement statement) { block_->push_back(std::move(statement)); }
  ir::Size bind(const char* name, Expr value);
  const Variable* define(const char* name, ir::DType dtype, Expr value, bool isMutable = false);
  /// An array of the thread or of the block.
  const Buffer* allocate(Buffer::Place place, ir::DType dtype, const std::string& name, int64_t capacity);
  SweepBody body(const Sweep& sweep, Position at) { return {sweep, std::move(at), declarations_, *block_}; }

  void when(Condition condition, const Inner& inner);
  void either(Expr condition, const Inner& then, const Inner& otherwise);
  void repeat(const char* name, const ir::Size& begin, const ir::Size& end, const ir::Size& step,
              const AtIndex& inner);
  void unroll(const char* name, int64_t count, const AtIndex& inner);
  /// Gives each index below `count` to one thread, and asks for as many.
  void forEachIndex(const ir::Size& count, const AtIndex& inner);

  /// The position that comes at `index` in row-major order.
  Position unravel(ir::Size index, const ir::Shape& shape);
  /// `at`, moved along `axes` to the position that comes at `index` among them.
  Position placed(Position at, const ir::Axes& axes, const ir::Size& index, const ir::Shape& extents);

 private:
  void within(Block& block, const Inner& inner);
  void fill(For loop, const AtIndex& inner);

  const Threads& threads_;
  Declarations& declarations_;
  GpuLoops loops_;
  Block* block_ = &loops_.body;
};

}  // namespace kiln::schedule
