#include "compiler/schedule/cuda/blas.h"

#include <algorithm>
#include <array>

#include "codegen_templates/cuda/vendor_table.h"
#include "compiler/schedule/cuda/product.h"
#include "compiler/schedule/lowering/routines.h"

namespace kiln::schedule {
namespace {

using ir::Size;

/// How cuBLAS can see the matrices of a view.
struct BlasLayout {
  bool isTransposed;
  Size rowStride;
};

std::optional<BlasLayout> blasLayoutOf(const View& view, const ir::Shape& shape) {
  if (!view.buffer->isInGpuMemory()) return std::nullopt;
  const std::vector<Size>& strides = view.address.strides;
  const int rank = shape.size();
  const auto ascends = [](const Size& stride) { return ir::provablyAtMost(0, stride); };
  if (!std::all_of(strides.begin(), strides.end(), ascends)) return std::nullopt;
  for (const bool isTransposed : {false, true}) {
    const int dense = rank - (isTransposed ? 2 : 1);
    const int other = rank - (isTransposed ? 1 : 2);
    if (strides[dense] != 1 && shape[dense] != 1) continue;
    if (shape[other] == 1) return BlasLayout{isTransposed, shape[dense]};
    if (ir::provablyAtMost(shape[dense], strides[other])) return BlasLayout{isTransposed, strides[other]};
  }
  return std::nullopt;
}

View widenedCopy(Emitter& emitter, ir::Value* value, ir::DType dtype) {
  Sweep sweep{.extents = value->shape()};
  const int term = addWidenedLoad(sweep, {emitter.inMemory(value)}, dtype);
  View copy = emitter.allocateDense({dtype, value->shape()}, value->name);
  sweep.outputs = {{{copy}, term}};
  emitter.emitSweep(std::move(sweep), "widen");
  return copy;
}

View readableByBlas(Emitter& emitter, ir::Value* value, ir::DType dtype) {
  if (value->dtype() != dtype) return widenedCopy(emitter, value, dtype);
  if (const auto view = emitter.viewOf(value); view && blasLayoutOf(*view, value->shape())) return *view;
  View copy = emitter.allocateDense(value->type, value->name);
  emitter.copy(value, copy);
  return copy;
}

struct BlasOperand {
  View view;
  BlasLayout layout;
  ir::Shape shape;
};

BlasOperand blasOperand(View view, const ir::Value* value) {
  // What is not readable as it lies has been made dense, even where that cannot be proved.
  const BlasLayout layout =
      blasLayoutOf(view, value->shape()).value_or(BlasLayout{false, value->shape().back()});
  return {std::move(view), layout, value->shape()};
}

/// cuBLAS has one batch axis. Others are merged with it where the strides allow, and are otherwise loops.
void callBlas(Emitter& emitter, std::array<BlasOperand, 3> operands) {
  const ir::Shape shape = operands[2].shape;
  const Size batch = ir::elementCount({shape.begin(), shape.end() - 2});
  std::vector<Expr> fields = {ir::bytesOf(operands[2].view.buffer->dtype), batch, shape.end()[-2],
                              shape.back(), operands[0].shape.back()};
  for (const auto& [view, layout, own] : operands) {
    const View batches{view.buffer, {0, {view.address.strides.begin(), view.address.strides.end() - 2}}};
    const auto merged = batches.reshaped({own.begin(), own.end() - 2}, {batch});
    if (!merged) {
      return emitter.repeat(shape[0], false, [&](const Size& index) {
        for (BlasOperand& operand : operands) {
          operand.view = operand.view.row(index);
          operand.shape.erase(operand.shape.begin());
        }
        callBlas(emitter, operands);
      });
    }
    fields.push_back(
        aggregate("BlasOperand", {view.pointer(&view == &operands[2].view), flag(layout.isTransposed),
                                  layout.rowStride, merged->address.strides[0]}));
  }
  emitter.emit(Evaluate{call("callVendor", {Frame{}, operands[2].view.buffer->device,
                                            aggregate("BlasProduct", std::move(fields))})});
}

}  // namespace

bool paysToCallBlas(const ir::Node& product, const Thresholds& thresholds) {
  const ir::Shape& left = product.operand(0)->shape();
  const Size& columns = product.result()->shape().back();
  return ir::isFloat(product.result()->dtype()) && !streamsNarrowMatrix(product, thresholds) &&
         !ir::hasAtMost({left.end()[-2], left.back(), columns}, thresholds.mostSmallTerms) &&
         !ir::hasAtMost({left.back(), columns}, thresholds.mostThinElements) &&
         !ir::hasAtMost({left.end()[-2], left.back()}, thresholds.mostThinElements);
}

void lowerBlasProduct(Emitter& emitter, Storage& storage, const ir::Node& product) {
  emitter.entry().vendorLibraries |= kn::bitOf(kn::VendorLibrary::Blas);
  const ir::Value* result = product.result();
  const auto isWritable = [&](const View& view) {
    const auto layout = blasLayoutOf(view, result->shape());
    return layout && !layout->isTransposed;
  };
  const std::array operands = {
      blasOperand(readableByBlas(emitter, product.operand(0), result->dtype()), product.operand(0)),
      blasOperand(readableByBlas(emitter, product.operand(1), result->dtype()), product.operand(1)),
      blasOperand(storage.place(result, {.accepts = isWritable}), result)};
  const auto multiply = [&] {
    emitter.launch(kernelNameOf(product), {}, [&] {
      emitter.noteWork(productWork(product));
      callBlas(emitter, operands);
    });
  };
  const Size& depth = product.operand(0)->shape().back();
  if (ir::provablyAtMost(1, depth)) return multiply();
  // Given no terms to add, some of cuBLAS's kernels leave the result as it was.
  const auto clear = [&] { emitter.fillWithZeros(operands[2].view, result->shape()); };
  emitter.emit(If{infix(depth, ">", 0), emitter.nested(multiply), emitter.nested(clear)});
}

void lowerBlasSolve(Emitter& emitter, const ir::Node& solve) {
  ir::Value* a = solve.operand(0);
  const Size& n = a->shape().back();
  const ir::Shape flat = {leadingCount(a, 2), n, n};
  std::optional<View> view = readableByBlas(emitter, a, a->dtype()).reshaped(a->shape(), flat);
  if (!view) view = emitter.inDenseMemory(a).reshaped(a->shape(), flat);
  const auto [isTransposed, rowStride] = blasLayoutOf(*view, flat).value_or(BlasLayout{false, n});
  const View x = emitter.inMemory(solve.result());
  emitter.copy(solve.operand(1), x);
  const Expr request = aggregate(
      "BlasSolve",
      {ir::bytesOf(a->dtype()), flat[0], n, solve.result()->shape().back(),
       aggregate("BlasOperand", {view->pointer(), flag(isTransposed), rowStride, view->address.strides[0]}),
       flag(solve.get<ir::Triangle>() == ir::Triangle::Lower), x.pointer(true)});
  emitter.launch(kernelNameOf(solve), {}, [&] {
    emitter.noteWork(productWork(solve));
    emitter.emit(Evaluate{call("callVendor", {Frame{}, x.buffer->device, request})});
  });
}

}  // namespace kiln::schedule
