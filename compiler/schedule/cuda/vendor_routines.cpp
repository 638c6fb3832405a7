#include "compiler/schedule/cuda/vendor_routines.h"

#include <algorithm>
#include <utility>

#include "codegen_templates/cuda/kernel_frame.h"
#include "codegen_templates/cuda/vendor_table.h"
#include "compiler/ir/walk.h"
#include "compiler/schedule/cuda/blas.h"
#include "compiler/schedule/cuda/vendor_factorizations.h"
#include "compiler/schedule/cuda/vendor_transforms.h"
#include "compiler/schedule/lowering/fourier.h"

namespace kiln::schedule {
namespace {

using ir::Op;
using ir::Size;

/// The matrices of a batch are called for one by one, where blocks would take them side by side. So that all
/// tiles of a batch round alike, the largest decides. `kSlowness` is that of a call, beside one for
/// `cholesky`.
template <int kSlowness>
Size matrixMargin(const CudaEmitter& emitter, const ir::Node& node) {
  const Thresholds& thresholds = emitter.thresholds();
  const ir::Value* a = node.operand(0);
  const Size elements = a->shape().end()[-2] * a->shape().back();
  const Size calls = ir::minimum(emitter.upperBound(leadingCount(a, 2)), thresholds.mostConcurrentMatrices);
  return elements - ir::maximum(thresholds.mostBlockMatrixElements + 1,
                                calls * (kSlowness * thresholds.elementsPerLibraryCall));
}

Size transformMargin(const CudaEmitter& emitter, const ir::Node& node) {
  const Thresholds& thresholds = emitter.thresholds();
  const Size& n = node.get<ir::Transform>().length;
  const Size points = emitter.upperBound(transformedLines(node)) * n;
  return ir::maximum(n - thresholds.longestBlockTransform - 1,
                     ir::minimum(n - 2, points - thresholds.mostBlockTransformPoints - 1));
}

/// A table is not read if cuFFT takes all its transforms. But a loop or a tile may be one kernel.
Size twiddlesMargin(const CudaEmitter& emitter, const ir::Node& table) {
  bool isReadInLoop = false;
  Size margin = 0;
  ir::forEachNode(*emitter.function().body, [&](const ir::Node& node) {
    if (node.op == Op::Loop || node.op == Op::Tile) {
      isReadInLoop = isReadInLoop || std::ranges::count(ir::inputsOf(node), table.result()) > 0;
    } else if (std::ranges::count(node.operands, table.result()) > 0) {
      margin = ir::minimum(margin, transformMargin(emitter, node));
    }
  });
  return isReadInLoop ? -1 : margin;
}

void lowerSolveByBlas(const VendorSteps& steps) { lowerBlasSolve(steps.emitter(), steps.node()); }

struct VendorRoutine {
  Op op;
  /// The library takes the calls in which this is not negative.
  Size (*margin)(const CudaEmitter& emitter, const ir::Node& node);
  /// Null if nothing reads the node's result in those.
  void (*lower)(const VendorSteps& steps);
};

constexpr VendorRoutine kVendorRoutines[] = {
    {Op::Cholesky, matrixMargin<1>, lowerByPotrf},
    {Op::SolveTriangular, matrixMargin<1>, lowerSolveByBlas},
    {Op::Lu, matrixMargin<2>, lowerByGetrf},
    {Op::Qr, matrixMargin<2>, lowerByGeqrf},
    {Op::Eigh, matrixMargin<1>, lowerBySyevd},
    {Op::Svd, matrixMargin<2>, lowerByGesvd},
    {Op::Fft, transformMargin, lowerByCufft},
    {Op::Rfft, transformMargin, lowerByCufft},
    {Op::RfftAdjoint, transformMargin, lowerByCufft},
    {Op::Twiddles, twiddlesMargin, nullptr},
};

/// Null unless it takes some calls.
const VendorRoutine* vendorRoutineFor(const CudaEmitter& emitter, const ir::Node& node) {
  const auto* row = std::ranges::find(kVendorRoutines, node.op, &VendorRoutine::op);
  return row == std::end(kVendorRoutines) || ir::provablyAtMost(row->margin(emitter, node), -1) ? nullptr
                                                                                                : row;
}

/// The buffers that `action` allocates take no room in a call whose `margin` is negative.
void allocateOnlyIf(Emitter& emitter, const Size& margin, const Emitter::Action& action) {
  const Size outer = emitter.context().isTaken;
  emitter.context().isTaken = ir::minimum(outer, ir::maximum(emitter.upperBound(margin) + 1, 0));
  action();
  emitter.context().isTaken = outer;
}

}  // namespace

void lowerByVendorOr(CudaEmitter& emitter, Storage& storage, const ir::Node& node,
                     const Emitter::Action& ownKernel) {
  const VendorRoutine* routine = vendorRoutineFor(emitter, node);
  if (!routine) return ownKernel();
  const Size margin = routine->margin(emitter, node);
  const Size ownMargin = -1 - margin;
  allocateOnlyIf(emitter, routine->lower ? 0 : ownMargin, [&] {
    for (const ir::Value* result : node.results) storage.place(result, {.dense = true});
  });
  const Emitter::Action library = [&] {
    if (routine->lower) routine->lower({emitter, node});
  };
  emitter.chooseBySize(margin, library, [&] { allocateOnlyIf(emitter, ownMargin, ownKernel); });
}

bool mayCallVendor(const CudaEmitter& emitter, const ir::Node& node) {
  bool found = false;
  const auto visit = [&](const ir::Node& each) {
    found = found || (each.op != Op::Twiddles && vendorRoutineFor(emitter, each) != nullptr);
  };
  visit(node);
  for (const ir::Region* region : node.regions) ir::forEachNode(*region, visit);
  return found;
}

View VendorSteps::allocate(const ir::Shape& shape, const std::string& name) const {
  return emitter_.allocateDense({dtype(), shape}, name);
}

Expr VendorSteps::workArea(const Size& elements, const std::string& library) const {
  const Size bytes = elements * ir::bytesOf(dtype()) + kn::kWorkAreaAlignment;
  const Buffer* area = emitter_.allocateInWorkspace({ir::DType::U8, {bytes}}, library + "_work");
  return aggregate("WorkArea", {Pointer{area, 0, true}, bytes});
}

void VendorSteps::launch(const std::string& function, std::vector<Expr> arguments,
                         const Size& threads) const {
  emitter_.launchFunction(function, ir::ceilDiv(threads, kn::kBlockThreads), {0, 0, {&node_}}, function,
                          std::move(arguments));
}

void VendorSteps::request(const std::string& type, std::vector<Expr> fields, const Size& flops,
                          const Size& bytes) const {
  emitter_.launch(kernelNameOf(node_), {}, [&] {
    emitter_.emitWork(
        {Evaluate{call("callVendor", {Frame{}, emitter_.device(), aggregate(type, std::move(fields))})}},
        {flops, bytes, {&node_}});
  });
}

}  // namespace kiln::schedule
