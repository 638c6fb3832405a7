// How the CPU's emitter lowers matrix products and their packed operands.

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "codegen_templates/common/scratch_sizes.h"
#include "compiler/ir/type_rules.h"
#include "compiler/schedule/cpu/cpu_emitter.h"
#include "compiler/schedule/lowering/routines.h"

namespace kiln::schedule {
namespace {

using ir::Size;

/// Whether all the views step through their first axes as they would through one.
bool joinsBatch(const ir::Shape& batch, const std::vector<View>& views) {
  return std::ranges::all_of(views, [&](const View& view) {
    const std::vector<Size>& strides = view.address.strides;
    const View starts{view.buffer, {0, {strides.begin(), strides.end() - 2}}};
    return starts.reshaped(batch, {ir::elementCount(batch)}).has_value();
  });
}

/// Such a view as a `kn::Matrices`.
Expr spellMatrices(const ir::Shape& batch, const View& view, bool writes = false) {
  const ir::Axes axes = ir::longAxes(batch);
  return aggregate(fmt::format("Matrices<{}{}>", writes ? "" : "const ", typeName(view.buffer->dtype)),
                   {view.matrix(writes), axes.empty() ? Size(0) : view.address.strides[axes.back()]});
}

std::vector<View> rowsOf(std::vector<View> views, const Size& index) {
  for (View& view : views) view = view.row(index);
  return views;
}

/// The last axes of a batch, as many as join into one.
ir::Shape joinedAxes(ir::Shape batch, std::vector<View> views) {
  for (; !joinsBatch(batch, views); views = rowsOf(views, 0)) batch.erase(batch.begin());
  return batch;
}

/// Loops over some leading axes of the views.
void forEachRow(Emitter& emitter, std::span<const Size> axes, const std::vector<View>& views,
                const std::function<void(const std::vector<View>&)>& body) {
  if (axes.empty()) return body(views);
  emitter.repeat(axes.front(), false, [&](const Size& index) {
    forEachRow(emitter, axes.subspan(1), rowsOf(views, index), body);
  });
}

struct ProductSizes {
  explicit ProductSizes(const ir::Node& node)
      : batch(node.result()->shape().begin(), node.result()->shape().end() - 2),
        m(node.result()->shape().end()[-2]),
        n(node.result()->shape().back()),
        k(node.operand(0)->shape().back()),
        elementBytes(ir::bytesOf(node.result()->dtype())) {}

  ir::Shape batch;
  Size m;
  Size n;
  Size k;
  int elementBytes;
};

View placeProduct(Storage& storage, const ir::Value* result) {
  const auto hasDenseRows = [&](const View& view) {
    return result->shape().back() == 1 || view.address.strides.back() == 1;
  };
  return storage.place(result, {.accepts = hasDenseRows});
}

void requireRoutines(Entry& entry, const ir::Node& product) {
  const ir::DType dtype = product.result()->dtype();
  if (!ir::isFloat(dtype)) {
    entry.routines.insert({"matmul_bytes", product.operand(0)->dtype()});
    return;
  }
  entry.routines.insert({"matmul", dtype});
  for (const ir::Value* operand : product.operands)
    if (operand->dtype() != dtype) entry.routines.insert({"matmul_widening", operand->dtype()});
}

}  // namespace

void CpuEmitter::lowerProduct(Storage& storage, const ir::Node& node) {
  requireRoutines(entry(), node);
  if (node.result()->rank() > 2 || !ir::isFloat(node.result()->dtype()))
    return lowerBatchOfProducts(storage, node);
  const ProductSizes sizes(node);
  const auto packed = packed_.find(node.operand(1));
  const bool isPacked = packed != packed_.end();
  const ir::Guards guards = ir::guardsIn(node.attribute);

  const Expr left = inMemory(node.operand(0)).matrix();
  const Expr right = isPacked ? Pointer{packed->second, 0} : inMemory(node.operand(1)).matrix();
  const Expr result = placeProduct(storage, node.result()).matrix(true);
  const Size scratchBytes = kn::matmulScratchBytes(sizes.m, sizes.n, sizes.k, context().workers,
                                                   sizes.elementBytes, thresholds().routines);
  const auto space = isPacked ? std::nullopt : std::optional(scratch(scratchBytes));

  launch(kernelNameOf(node), {}, [&] {
    noteWork(productWork(node));
    const auto run = [&](const char* routine, std::initializer_list<std::optional<Expr>> last) {
      std::vector<Expr> arguments = {team(), sizes.m, sizes.n, sizes.k, left, right, result};
      for (const std::optional<Expr>& argument : last)
        if (argument) arguments.push_back(*argument);
      emit(Evaluate{call(routine, std::move(arguments))});
    };
    if (ir::readsNarrow(node)) return run("matmulWidening", {spellGuards(guards), space});
    run(isPacked ? "matmulPacked" : "matmul", {space});
    if (guards.any()) run(isPacked ? "guardPackedProduct" : "guardProduct", {spellGuards(guards)});
  });
}

void CpuEmitter::lowerBatchOfProducts(Storage& storage, const ir::Node& node) {
  const ProductSizes sizes(node);
  const std::vector<View> views = {inMemory(node.operand(0)), inMemory(node.operand(1)),
                                   placeProduct(storage, node.result())};
  const ir::Shape joined = joinedAxes(sizes.batch, views);
  const Size count = ir::elementCount(joined);
  const bool isOfBytes = !ir::isFloat(node.result()->dtype());
  const char* routine = isOfBytes               ? "matmulBytes"
                        : ir::readsNarrow(node) ? "matmulWideningBatch"
                                                : "matmulBatch";
  const Expr space = scratch(kn::matmulBatchScratchBytes(count, sizes.m, sizes.n, sizes.k, context().workers,
                                                         sizes.elementBytes, thresholds().routines));
  launch(kernelNameOf(node), {}, [&] {
    noteWork(productWork(node));
    const auto others = std::span(sizes.batch).first(sizes.batch.size() - joined.size());
    forEachRow(*this, others, views, [&](const std::vector<View>& rows) {
      std::vector<Expr> arguments = {team(),
                                     count,
                                     sizes.m,
                                     sizes.n,
                                     sizes.k,
                                     spellMatrices(joined, rows[0]),
                                     spellMatrices(joined, rows[1]),
                                     spellMatrices(joined, rows[2], true)};
      if (!isOfBytes) arguments.push_back(spellGuards(ir::guardsIn(node.attribute)));
      arguments.push_back(space);
      emit(Evaluate{call(routine, std::move(arguments))});
    });
  });
}

void CpuEmitter::lowerPack(const ir::Node& node) {
  const ir::Type& type = node.result()->type;
  entry().routines.insert({"matmul", type.dtype});
  const View source = inMemory(node.operand(0));
  const int elementBytes = ir::bytesOf(type.dtype);
  const Size elements =
      ir::floorDiv(kn::packedRightBytes(type.shape[0], type.shape[1], elementBytes), elementBytes);
  const Buffer* buffer = packed_[node.result()] = allocateInWorkspace({type.dtype, {elements}}, "packed");
  launch(kernelNameOf(node), {}, [&] {
    noteWork(routineWork(node, 0));
    emit(Evaluate{
        call("packRight", {type.shape[0], type.shape[1], source.matrix(), Pointer{buffer, 0, true}})});
  });
}

}  // namespace kiln::schedule
