#include "compiler/schedule/cuda/gpu_loops.h"

#include <fmt/core.h>

#include <utility>

#include "codegen_templates/cuda/kernel_frame.h"
#include "compiler/schedule/cuda/gpu_loop_writer.h"
#include "compiler/schedule/cuda/scatter_parts.h"

namespace kiln::schedule {
namespace {

using ir::Size;

class SweepLoopWriter : public GpuLoopWriter {
 public:
  using GpuLoopWriter::GpuLoopWriter;

  void rows(std::span<const Sweep> sweeps, const GpuAxes& axes) {
    const Size rowCount = countOf(keptExtents(sweeps[0]));
    forEachRow(rowCount * axes.parts, axes, countOf(reducedExtents(sweeps[0])), [&](const Row& row) {
      const Position partAndRow =
          axes.parts == 1 ? Position{0, row.index} : unravel(row.index, {axes.parts, rowCount});
      for (const Sweep& sweep : sweeps) {
        if (&sweep != sweeps.data() && axes.width > 1) add(barrier());
        alongRow(sweep, axes, {partAndRow[1], row.lane, row.width, row.exists}, partAndRow[0]);
      }
    });
  }

  void packs(Sweep sweep) {
    ir::Shape shape = sweep.extents;
    shape.back() = ir::ceilDiv(shape.back(), kn::kPackLanes);
    forEachIndex(countOf(shape), [&](const Size& index) {
      Position at = unravel(index, shape);
      at.back() *= kn::kPackLanes;
      const bool isWhole = ir::exactQuotient(sweep.extents.back(), kn::kPackLanes).has_value();
      const Size count = isWhole ? kn::kPackLanes : bind("count", sweep.extents.back() - at.back());

      std::vector<View*> packs;
      for (Sweep::Term& term : sweep.terms) {
        if (term.kind != Sweep::Term::Kind::Load || term.access.view.address.strides.back() != 1) continue;
        add(moveToPack(*packs.emplace_back(&term.access.view), at, count, false));
      }
      Block stores;
      for (Sweep::Output& output : sweep.outputs)
        stores.push_back(moveToPack(*packs.emplace_back(&output.access.view), at, count, true));
      unroll("lane", kn::kPackLanes, [&](const Size& lane) {
        for (View* pack : packs) pack->address.offset = lane;
        at.back() += lane;
        when(isWhole ? Condition() : infix(lane, "<", count), [&] { body(sweep, at).emit({}); });
      });
      for (Statement& store : stores) add(std::move(store));
    });
  }

  void product(const Product& product, const Sweep* epilogue) {
    ir::Shape tiles = product.shape;
    for (Size& size : std::span(tiles).last(2)) size = ir::ceilDiv(size, kn::kProductTile);
    setBlocks(countOf(tiles));
    repeat("tile", threads().block, countOf(tiles), threads().blocks, [&](const Size& tile) {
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
      const ir::DType dtype = product.result.buffer->dtype;
      const Variable* element =
          define("product", dtype,
                 call("productElement<" + typeName(dtype) + ">",
                      {product.rows() - row, product.columns() - column, product.depth,
                       matrixFrom(product.left, row, 0), matrixFrom(product.right, 0, column)}));
      row = bind("row", infix(row, "+", infix(threads().thread, "/", kn::kProductTile)));
      column = bind("column", infix(column, "+", infix(threads().thread, "%", kn::kProductTile)));
      when(infix(infix(row, "<", product.rows()), "&&", infix(column, "<", product.columns())), [&] {
        add(Assign{Element{product.result.buffer, product.result.address.at(at)}, element});
        if (epilogue) body(*epilogue, at).emit({});
      });
    });
  }

 private:
  struct Row {
    Size index;
    Size lane;
    Size width;
    Condition exists;
  };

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
  void forEachRow(const Size& count, const GpuAxes& axes, const Size& length,
                  const std::function<void(const Row&)>& inner) {
    if (axes.width == 1) return forEachIndex(count, [&](const Size& i) { inner({i, 0, 1}); });
    const auto& [thread, block, blocks] = threads();
    const auto byGroups = [&](const Size& width, const Size& rowsPerBlock, const Expr& group,
                              const Expr& lane) {
      repeat("first", block * rowsPerBlock, count, blocks * rowsPerBlock, [&](const Size& start) {
        const Size row = bind("row", infix(start, "+", group));
        inner({row, bind("lane", lane), width, infix(row, "<", count)});
      });
    };
    if (axes.longRow) {
      const Size isLong = ir::minimum(ir::floorDiv(length, *axes.longRow), 1);
      const Size widest = ir::maximum(ir::minimum(length, kn::kWarpThreads), isLong * kn::kBlockThreads);
      setBlocks(ir::ceilDiv(count * ir::maximum(widest, 1), kn::kBlockThreads));
      const Size bits = bind("bits", call("rowWidthBits", {length, *axes.longRow}));
      const Size width = bind("width", infix(1, "<<", bits));
      return byGroups(width, bind("rows", infix(kn::kBlockThreads, ">>", bits)), infix(thread, ">>", bits),
                      infix(thread, "&", width - 1));
    }
    const int rowsPerBlock = kn::kBlockThreads / axes.width;
    setBlocks(ir::ceilDiv(count, rowsPerBlock));
    if (rowsPerBlock > 1)
      return byGroups(axes.width, rowsPerBlock, infix(thread, "/", axes.width),
                      infix(thread, "%", axes.width));
    repeat("row", block, count, blocks, [&](const Size& i) { inner({i, threads().thread, axes.width}); });
  }

  void alongRow(const Sweep& sweep, const GpuAxes& axes, const Row& row, const Size& part) {
    std::vector<const Variable*> totals;
    for (const Sweep::Output& output : sweep.outputs) {
      const ir::DType dtype = totalDType(sweep, output, axes);
      totals.push_back(output.combiner ? define("total", dtype, ir::identityOf(*output.combiner, dtype), true)
                                       : nullptr);
    }
    const Position kept = keptPosition(sweep, row.index);
    when(row.exists, [&] {
      forEachReduced(sweep, kept, part * row.width + row.lane, axes.parts * row.width,
                     [&](const Position& at) { body(sweep, at).emit(totals); });
    });
    for (size_t i = 0; i < totals.size(); ++i) {
      if (totals[i])
        storeTotal(sweep.outputs[i], totals[i], row, sweep.outputs[i].access.view.address.at(kept) + part);
    }
  }

  void storeTotal(const Sweep::Output& output, const Variable* total, const Row& row, const Size& offset) {
    Condition speaks;
    if (row.width != 1) {
      const char* across = reductionName(*output.combiner);
      add(Assign{total, row.width.isConstant() ? call(fmt::format("{}<{}>", across, row.width.str()), {total})
                                               : call(across, {total, row.width})});
      speaks = row.exists ? infix(*row.exists, "&&", infix(row.lane, "==", 0)) : infix(row.lane, "==", 0);
    }
    const Buffer* buffer = output.access.view.buffer;
    const Expr value = buffer->dtype == total->dtype ? Expr(total) : cast(total, buffer->dtype);
    when(std::move(speaks), [&] { add(Assign{Element{buffer, offset}, value}); });
  }

  /// Redirects a view to a new local array, and gives the statement that fills or empties that.
  Statement moveToPack(View& view, const Position& at, const Size& count, bool writes) {
    const Buffer* pack =
        allocate(Buffer::Place::Local, view.buffer->dtype, view.buffer->name, kn::kPackLanes);
    const Pointer memory{view.buffer, view.address.at(at), writes};
    view = {pack, {0, Position(at.size())}};
    return Evaluate{call(writes ? "storePack" : "loadPack", {Pointer{pack, 0, !writes}, memory, count})};
  }
};

}  // namespace

GpuLoops emitGpuLoops(const Sweep& sweep, const GpuAxes& axes, const Threads& threads,
                      Declarations& declarations) {
  SweepLoopWriter writer(threads, declarations);
  switch (axes.kind) {
    case GpuAxes::Kind::Rows: writer.rows({&sweep, 1}, axes); break;
    case GpuAxes::Kind::Packs: writer.packs(sweep); break;
    case GpuAxes::Kind::Scatter: writeScatterInOrder(writer, sweep, axes.width > 1); break;
  }
  return writer.finish();
}

GpuLoops emitRowLoops(std::span<const Sweep> sweeps, const GpuAxes& axes, const Threads& threads,
                      Declarations& declarations) {
  SweepLoopWriter writer(threads, declarations);
  writer.rows(sweeps, axes);
  return writer.finish();
}

GpuLoops emitProductLoops(const Product& product, const Sweep* epilogue, const Threads& threads,
                          Declarations& declarations) {
  SweepLoopWriter writer(threads, declarations);
  writer.product(product, epilogue);
  return writer.finish();
}

}  // namespace kiln::schedule
