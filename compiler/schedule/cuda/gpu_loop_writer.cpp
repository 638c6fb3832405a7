#include "compiler/schedule/cuda/gpu_loop_writer.h"

#include <utility>

#include "codegen_templates/cuda/kernel_frame.h"

namespace kiln::schedule {

using ir::Size;

Size GpuLoopWriter::bind(const char* name, Expr value) {
  const std::string symbol = declarations_.newSymbol(name);
  add(Bind{symbol, std::move(value)});
  return Size::symbol(symbol);
}

const Variable* GpuLoopWriter::define(const char* name, ir::DType dtype, Expr value, bool isMutable) {
  const Variable* variable = declarations_.add(Variable{name, dtype});
  add(Define{variable, std::move(value), isMutable});
  return variable;
}

const Buffer* GpuLoopWriter::allocate(Buffer::Place place, ir::DType dtype, const std::string& name,
                                      int64_t capacity) {
  const Buffer* buffer =
      declarations_.add(Buffer{.place = place, .dtype = dtype, .name = name, .capacity = capacity});
  add(Allocate{buffer});
  return buffer;
}

void GpuLoopWriter::within(Block& block, const Inner& inner) {
  Block* outer = std::exchange(block_, &block);
  inner();
  block_ = outer;
}

void GpuLoopWriter::when(Condition condition, const Inner& inner) {
  condition ? either(std::move(*condition), inner, [] {}) : inner();
}

void GpuLoopWriter::either(Expr condition, const Inner& then, const Inner& otherwise) {
  If branch{std::move(condition)};
  within(branch.then, then);
  within(branch.otherwise, otherwise);
  add(std::move(branch));
}

void GpuLoopWriter::fill(For loop, const AtIndex& inner) {
  within(loop.body, [&] { inner(Size::symbol(loop.symbol)); });
  add(std::move(loop));
}

void GpuLoopWriter::repeat(const char* name, const Size& begin, const Size& end, const Size& step,
                           const AtIndex& inner) {
  if (end == 1) return when(begin == 0 ? Condition() : infix(begin, "==", 0), [&] { inner(0); });
  fill({declarations_.newSymbol(name), begin, end, step}, inner);
}

void GpuLoopWriter::unroll(const char* name, int64_t count, const AtIndex& inner) {
  fill({declarations_.newSymbol(name), 0, count, 1, For::Kind::Unrolled}, inner);
}

void GpuLoopWriter::forEachIndex(const Size& count, const AtIndex& inner) {
  setBlocks(ir::ceilDiv(count, kn::kBlockThreads));
  repeat("i", threads_.block * kn::kBlockThreads + threads_.thread, count,
         threads_.blocks * kn::kBlockThreads, inner);
}

GpuLoopWriter::Position GpuLoopWriter::unravel(Size index, const ir::Shape& shape) {
  Position at(shape.size());
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
    if (shape[axis] == 1 || shape[axis] == 0) continue;
    const bool isFirst = ir::elementCount({shape.begin(), shape.begin() + axis}) == 1;
    at[axis] = isFirst ? index : bind("i", infix(index, "%", shape[axis]));
    if (!isFirst) index = bind("i", infix(index, "/", shape[axis]));
  }
  return at;
}

GpuLoopWriter::Position GpuLoopWriter::placed(Position at, const ir::Axes& axes, const Size& index,
                                              const ir::Shape& extents) {
  const Position along = unravel(index, ir::sizesAt(extents, axes));
  for (size_t i = 0; i < axes.size(); ++i) at[axes[i]] = along[i];
  return at;
}

}  // namespace kiln::schedule
