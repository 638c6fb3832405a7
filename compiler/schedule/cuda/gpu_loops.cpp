#include "compiler/schedule/cuda/gpu_loops.h"

#include <fmt/core.h>

#include <utility>

#include "codegen_templates/cuda/kernel_frame.h"
#include "compiler/schedule/lowering/sweep_body.h"

namespace kiln::schedule {
namespace {

using ir::Size;
using Position = std::vector<Size>;

class GpuLoopWriter {
 public:
  GpuLoopWriter(const Threads& threads, Declarations& declarations)
      : threads_(threads), declarations_(declarations) {}

  GpuLoops finish() { return std::move(loops_); }

  void rows(std::span<const Sweep> sweeps, const GpuAxes& axes) {
    const Size rowCount = countOf(keptExtents(sweeps[0]));
    forEachRow(rowCount * axes.parts, axes.width, [&](const Row& row) {
      const Position partAndRow =
          axes.parts == 1 ? Position{0, row.index} : unravel(row.index, {axes.parts, rowCount});
      for (const Sweep& sweep : sweeps) {
        if (&sweep != sweeps.data() && axes.width > 1) block_->push_back(barrier());
        alongRow(sweep, axes, {partAndRow[1], row.lane, row.exists}, partAndRow[0]);
      }
    });
  }

  void packs(Sweep sweep) {
    ir::Shape shape = sweep.extents;
    shape.back() = ir::ceilDiv(shape.back(), kn::kPackLanes);
    forEachRow(countOf(shape), 1, [&](const Row& row) {
      Position at = unravel(row.index, shape);
      at.back() *= kn::kPackLanes;
      const bool isWhole = ir::exactQuotient(sweep.extents.back(), kn::kPackLanes).has_value();
      const Size count = isWhole ? kn::kPackLanes : bind("count", sweep.extents.back() - at.back());

      For lanes{declarations_.newSymbol("lane"), 0, kn::kPackLanes, 1, For::Kind::Unrolled};
      const Size lane = Size::symbol(lanes.symbol);
      for (Sweep::Term& term : sweep.terms) {
        if (term.kind == Sweep::Term::Kind::Load && term.access.view.address.strides.back() == 1)
          block_->push_back(moveToPack(term.access.view, at, lane, count, false));
      }
      Block stores;
      for (Sweep::Output& output : sweep.outputs)
        stores.push_back(moveToPack(output.access.view, at, lane, count, true));
      at.back() += lane;
      within(lanes.body, [&] {
        when(isWhole ? Condition() : infix(lane, "<", count), [&] { body(sweep, at).emit({}); });
      });
      block_->emplace_back(std::move(lanes));
      block_->insert(block_->end(), stores.begin(), stores.end());
    });
  }

  /// Each element has one owner, so it is written in order without atomics, and rounds the same every time.
  /// Owners lie in different warps, so that they wait for memory side by side.
  void scatter(const Sweep& sweep, const Size& owners) {
    const Size rowCount = countOf(keptExtents(sweep));
    const Size padded = owners == 1 ? rowCount : ir::ceilDiv(rowCount, kn::kWarpThreads) * kn::kWarpThreads;
    forEachRow(owners * padded, 1, [&](const Row& row) {
      const Position ownerAndRow = unravel(row.index, {owners, padded});
      when(padded == rowCount ? Condition() : infix(ownerAndRow[1], "<", rowCount), [&] {
        forEachReduced(sweep, keptPosition(sweep, ownerAndRow[1]), 0, 1, [&](const Position& at) {
          SweepBody position = body(sweep, at);
          if (owners == 1) return position.emit({});
          // The offset is negative in a window that runs backwards.
          const Expr distance =
              call("abs<i64>", {position.computeUpTo(*sweep.outputs[0].access.extraOffset)});
          when(infix(infix(distance, "%", owners), "==", ownerAndRow[0]), [&] {
            position.continueIn(*block_);
            position.emit({});
          });
        });
      });
    });
  }

  void product(const Product& product, const Sweep* epilogue) {
    ir::Shape tiles = product.shape;
    for (Size& size : std::span(tiles).last(2)) size = ir::ceilDiv(size, kn::kProductTile);
    loops_.blocks = countOf(tiles);
    repeat("tile", threads_.block, loops_.blocks, threads_.blocks, [&](const Size& tile) {
      Position at = unravel(tile, tiles);
      Size& row = at.end()[-2] *= kn::kProductTile;
      Size& column = at.back() *= kn::kProductTile;
      const auto matrixFrom = [&](View view, const Size& firstRow, const Size& firstColumn) {
        Position corner = at;
        corner.end()[-2] = firstRow;
        corner.back() = firstColumn;
        view.address.offset = view.address.at(corner);
        return view.matrix();
      };
      const Variable* element = declarations_.add(Variable{"product", product.result.buffer->dtype});
      block_->emplace_back(
          Define{element, call("productElement<" + std::string(typeName(element->dtype)) + ">",
                               {product.rows() - row, product.columns() - column, product.depth,
                                matrixFrom(product.left, row, 0), matrixFrom(product.right, 0, column)})});
      row = bind("row", infix(row, "+", infix(threads_.thread, "/", kn::kProductTile)));
      column = bind("column", infix(column, "+", infix(threads_.thread, "%", kn::kProductTile)));
      when(infix(infix(row, "<", product.rows()), "&&", infix(column, "<", product.columns())), [&] {
        block_->emplace_back(Assign{Element{product.result.buffer, product.result.address.at(at)}, element});
        if (epilogue) body(*epilogue, at).emit({});
      });
    });
  }

 private:
  using Inner = std::function<void()>;
  using Condition = std::optional<Expr>;  // Nothing, if it always holds.

  struct Row {
    Size index;
    Size lane;
    Condition exists;
  };

  SweepBody body(const Sweep& sweep, Position at) { return {sweep, std::move(at), declarations_, *block_}; }

  void within(Block& block, const Inner& inner) {
    Block* outer = std::exchange(block_, &block);
    inner();
    block_ = outer;
  }

  void when(Condition condition, const Inner& inner) {
    if (!condition) return inner();
    If branch{std::move(*condition)};
    within(branch.then, inner);
    block_->emplace_back(std::move(branch));
  }

  void repeat(const char* name, const Size& begin, const Size& end, const Size& step,
              const std::function<void(const Size&)>& inner) {
    if (end == 1) return when(begin == 0 ? Condition() : infix(begin, "==", 0), [&] { inner(0); });
    For loop{declarations_.newSymbol(name), begin, end, step};
    within(loop.body, [&] { inner(Size::symbol(loop.symbol)); });
    block_->emplace_back(std::move(loop));
  }

  Size bind(const char* name, Expr value) {
    const std::string symbol = declarations_.newSymbol(name);
    block_->emplace_back(Bind{symbol, std::move(value)});
    return Size::symbol(symbol);
  }

  /// The position that comes at `index` in row-major order.
  Position unravel(Size index, const ir::Shape& shape) {
    Position at(shape.size());
    for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
      if (shape[axis] == 1 || shape[axis] == 0) continue;
      const bool isFirst = ir::elementCount({shape.begin(), shape.begin() + axis}) == 1;
      at[axis] = isFirst ? index : bind("i", infix(index, "%", shape[axis]));
      if (!isFirst) index = bind("i", infix(index, "/", shape[axis]));
    }
    return at;
  }

  Position placed(Position at, const ir::Axes& axes, const Size& index, const ir::Shape& extents) {
    const Position along = unravel(index, ir::sizesAt(extents, axes));
    for (size_t i = 0; i < axes.size(); ++i) at[axes[i]] = along[i];
    return at;
  }

  Position keptPosition(const Sweep& sweep, const Size& row) {
    const int rank = sweep.extents.size();
    return placed(Position(rank), ir::otherAxes(sweep.reducedAxes, rank), row, sweep.extents);
  }

  void forEachReduced(const Sweep& sweep, const Position& kept, const Size& first, const Size& step,
                      const std::function<void(const Position&)>& inner) {
    repeat("j", first, countOf(reducedExtents(sweep)), step,
           [&](const Size& index) { inner(placed(kept, sweep.reducedAxes, index, sweep.extents)); });
  }

  /// Where threads share rows, all those of a block go round together, since they meet at shuffles and
  /// barriers.
  void forEachRow(const Size& count, int width, const std::function<void(const Row&)>& inner) {
    const int rowsPerBlock = kn::kBlockThreads / width;
    loops_.blocks = ir::ceilDiv(count, rowsPerBlock);
    const Size first = threads_.block * rowsPerBlock;
    const Size step = threads_.blocks * rowsPerBlock;
    if (width == 1)
      return repeat("i", first + threads_.thread, count, step, [&](const Size& i) { inner({i, 0}); });
    if (rowsPerBlock == 1)
      return repeat("row", first, count, step, [&](const Size& i) { inner({i, threads_.thread}); });
    repeat("first", first, count, step, [&](const Size& start) {
      const Size row = bind("row", infix(start, "+", infix(threads_.thread, "/", width)));
      inner({row, bind("lane", infix(threads_.thread, "%", width)), infix(row, "<", count)});
    });
  }

  void alongRow(const Sweep& sweep, const GpuAxes& axes, const Row& row, const Size& part) {
    std::vector<const Variable*> totals;
    for (const Sweep::Output& output : sweep.outputs) {
      const ir::DType dtype = totalDType(sweep, output, axes);
      totals.push_back(output.combiner ? declarations_.add(Variable{"total", dtype}) : nullptr);
      if (output.combiner)
        block_->emplace_back(Define{totals.back(), ir::identityOf(*output.combiner, dtype), true});
    }
    const Position kept = keptPosition(sweep, row.index);
    when(row.exists, [&] {
      forEachReduced(sweep, kept, part * axes.width + row.lane, axes.parts * axes.width,
                     [&](const Position& at) { body(sweep, at).emit(totals); });
    });
    for (size_t i = 0; i < totals.size(); ++i) {
      if (totals[i])
        storeTotal(sweep.outputs[i], totals[i], axes.width, row,
                   sweep.outputs[i].access.view.address.at(kept) + part);
    }
  }

  void storeTotal(const Sweep::Output& output, const Variable* total, int width, const Row& row,
                  const Size& offset) {
    Condition speaks;
    if (width > 1) {
      const std::string across = fmt::format("{}<{}>", reductionName(*output.combiner), width);
      block_->emplace_back(Assign{total, call(across, {total})});
      speaks = row.exists ? infix(*row.exists, "&&", infix(row.lane, "==", 0)) : infix(row.lane, "==", 0);
    }
    const Buffer* buffer = output.access.view.buffer;
    const Expr value = buffer->dtype == total->dtype ? Expr(total) : cast(total, buffer->dtype);
    when(std::move(speaks), [&] { block_->emplace_back(Assign{Element{buffer, offset}, value}); });
  }

  /// Redirects a view to a new local array, and gives the statement that fills or empties that.
  Statement moveToPack(View& view, const Position& at, const Size& lane, const Size& count, bool writes) {
    Buffer lanes{Buffer::Place::Local, view.buffer->dtype, view.buffer->name};
    lanes.capacity = kn::kPackLanes;
    const Buffer* pack = declarations_.add(std::move(lanes));
    block_->emplace_back(Allocate{pack});
    const Pointer memory{view.buffer, view.address.at(at), writes};
    view = {pack, {lane, Position(at.size())}};
    return Evaluate{call(writes ? "storePack" : "loadPack", {Pointer{pack, 0, !writes}, memory, count})};
  }

  const Threads& threads_;
  Declarations& declarations_;
  GpuLoops loops_;
  Block* block_ = &loops_.body;
};

}  // namespace

GpuLoops emitGpuLoops(const Sweep& sweep, const GpuAxes& axes, const Threads& threads,
                      Declarations& declarations) {
  GpuLoopWriter writer(threads, declarations);
  switch (axes.kind) {
    case GpuAxes::Kind::Rows: writer.rows({&sweep, 1}, axes); break;
    case GpuAxes::Kind::Packs: writer.packs(sweep); break;
    case GpuAxes::Kind::Scatter: writer.scatter(sweep, axes.parts); break;
  }
  return writer.finish();
}

GpuLoops emitRowLoops(std::span<const Sweep> sweeps, int width, const Threads& threads,
                      Declarations& declarations) {
  GpuLoopWriter writer(threads, declarations);
  writer.rows(sweeps, {.width = width});
  return writer.finish();
}

GpuLoops emitProductLoops(const Product& product, const Sweep* epilogue, const Threads& threads,
                          Declarations& declarations) {
  GpuLoopWriter writer(threads, declarations);
  writer.product(product, epilogue);
  return writer.finish();
}

}  // namespace kiln::schedule
