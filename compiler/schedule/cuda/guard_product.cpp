#include "compiler/schedule/cuda/guard_product.h"

#include <array>

#include "codegen_templates/cuda/kernel_frame.h"
#include "compiler/schedule/lowering/routines.h"

namespace kiln::schedule {
namespace {

constexpr size_t kGuardedRank = 4;  // The routine has two batch axes. Any others are loops.

/// `views` are those of the operands and the result.
void guardBatch(CudaEmitter& emitter, const ir::Node& product, ir::Shape shape, std::array<View, 3> views) {
  if (shape.size() > kGuardedRank) {
    return emitter.repeat(shape[0], false, [&](const ir::Size& index) {
      for (View& view : views) view = view.row(index);
      guardBatch(emitter, product, {shape.begin() + 1, shape.end()}, views);
    });
  }
  const size_t missing = kGuardedRank - shape.size();
  shape.insert(shape.begin(), missing, 1);
  std::vector<Expr> arguments(shape.begin(), shape.end());
  arguments.emplace_back(product.operand(0)->shape().back());
  for (const View& view : views) {
    std::vector<ir::Size> strides = view.address.strides;
    strides.insert(strides.begin(), missing, 0);
    arguments.push_back(view.matrix(&view == &views.back()));
    arguments.push_back(aggregate("BatchStrides", {strides[0], strides[1]}));
  }
  arguments.push_back(spellGuards(ir::guardsIn(product.attribute)));
  emitter.callDeviceFunction("guard_" + kernelNameOf(product), {"guardProducts", std::move(arguments)},
                             product, ir::ceilDiv(ir::elementCount(shape), kn::kBlockThreads),
                             Grid::Merging::Freely);
}

}  // namespace

void guardProduct(CudaEmitter& emitter, const ir::Node& product) {
  emitter.flush();
  guardBatch(emitter, product, product.result()->shape(),
             {emitter.inMemory(product.operand(0)), emitter.inMemory(product.operand(1)),
              emitter.inMemory(product.result())});
}

}  // namespace kiln::schedule
