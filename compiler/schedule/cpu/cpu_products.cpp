// How the CPU's emitter lowers matrix products and their packed operands.

#include "codegen_templates/common/scratch_sizes.h"
#include "compiler/schedule/cpu/cpu_emitter.h"
#include "compiler/schedule/lowering/routines.h"

namespace kiln::schedule {
namespace {

using ir::Size;

/// Loops over the batch axes of some views, until only matrices are left.
void forEachMatrix(Emitter& emitter, const ir::Shape& shape, std::vector<View> views,
                   const std::function<void(const std::vector<View>&)>& body) {
  const size_t rank = views[0].address.strides.size();
  if (rank == 2) return body(views);
  emitter.repeat(shape[shape.size() - rank], false, [&](const Size& index) {
    for (View& view : views) view = view.row(index);
    forEachMatrix(emitter, shape, views, body);
  });
}

}  // namespace

void CpuEmitter::lowerProduct(Storage& storage, const ir::Node& node) {
  const ir::Shape& shape = node.result()->shape();
  const Size& m = shape.end()[-2];
  const Size& n = shape.back();
  const Size& k = node.operand(0)->shape().back();
  const auto packed = packed_.find(node.operand(1));
  const bool isPacked = packed != packed_.end();
  const ir::Guards guards = ir::guardsIn(node.attribute);

  std::vector<View> views = {inMemory(node.operand(0))};
  if (!isPacked) views.push_back(inMemory(node.operand(1)));
  const auto hasDenseRows = [&](const View& view) { return n == 1 || view.address.strides.back() == 1; };
  views.push_back(storage.place(node.result(), {.accepts = hasDenseRows}));
  const Size scratchBytes = kn::matmulScratchBytes(
      m, n, k, context().workers, ir::bytesOf(node.result()->dtype()), thresholds().routines);
  const auto space = isPacked ? std::nullopt : std::optional(scratch(scratchBytes));

  launch(kernelNameOf(node), {}, [&] {
    noteWork(productWork(node));
    forEachMatrix(*this, shape, views, [&](const std::vector<View>& matrices) {
      const Expr right = isPacked ? Pointer{packed->second, 0} : matrices[1].matrix();
      const auto run = [&](const char* routine, const std::optional<Expr>& last) {
        std::vector<Expr> arguments = {
            team(), m, n, k, matrices[0].matrix(), right, matrices.back().matrix(true)};
        if (last) arguments.push_back(*last);
        emit(Evaluate{call(routine, std::move(arguments))});
      };
      run(isPacked ? "matmulPacked" : "matmul", space);
      if (guards.any()) run(isPacked ? "guardPackedProduct" : "guardProduct", spellGuards(guards));
    });
  });
}

void CpuEmitter::lowerPack(const ir::Node& node) {
  const ir::Type& type = node.result()->type;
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
