#include "compiler/schedule/cuda/gpu_routines.h"

#include "codegen_templates/common/factorization_scratch.h"
#include "codegen_templates/cuda/kernel_frame.h"
#include "compiler/schedule/lowering/fourier.h"

namespace kiln::schedule {
namespace {

using ir::Op;
using ir::Size;

/// A whole block shares each long line of a sum.
Size cumulativeBlocks(const ir::Node& node) {
  const auto& [combiner, axis, reverse] = node.get<ir::Accumulation>();
  const ir::Shape& shape = node.result()->shape();
  const Size lines = ir::elementCount(ir::sizesAt(shape, ir::otherAxes({axis}, shape.size())));
  const bool mayCutLines =
      combiner == ir::Combiner::Sum && !ir::provablyAtMost(shape[axis], kn::kBlockThreads);
  return ir::ceilDiv(lines, mayCutLines ? 1 : kn::kBlockThreads);
}

Size blockPerRow(const ir::Node& node) { return leadingCount(node.operand(0), 1); }
Size blockPerMatrix(const ir::Node& node) { return leadingCount(node.operand(0), 2); }

Size blockPerStrip(const ir::Node& node) {
  return blockPerMatrix(node) * ir::ceilDiv(node.result()->shape().back(), kn::kWarpThreads);
}

Size threadPerElement(const ir::Node& node) {
  return ir::ceilDiv(ir::elementCount(node.result()->shape()), kn::kBlockThreads);
}

Size resultBytes(const ir::Node& node) { return node.result()->type.bytes(); }

Size twoOrdersBytes(const ir::Node& node) {
  return 2 * ir::Type{ir::DType::I64, node.operand(0)->shape()}.bytes();
}

Size fourierBlocks(const ir::Node& node) {
  return ir::minimum(transformedLines(node), kn::fourier::kMostBlocks);
}

Size threadPerPoint(const ir::Node& node) {
  return ir::ceilDiv(node.get<ir::TwiddleTable>().length, kn::kBlockThreads);
}

Size fourierBytes(const ir::Node& node) {
  return kn::fourier::gpuScratchBytes(fourierPlan(node, TargetKind::Cuda, {}), transformedLines(node),
                                      ir::bytesOf(node.result()->dtype()));
}

Size threadPerColumn(const ir::Node& node) {
  return ir::ceilDiv(blockPerMatrix(node) * node.result()->shape().back(), kn::kBlockThreads);
}

/// For a routine that is told up to which order a matrix gets one thread rather than a block.
RoutineCall blockOrThreadCall(Emitter& emitter, Storage& storage, const ir::Node& node) {
  RoutineCall made = matrixCall(emitter, storage, node);
  made.arguments.emplace_back(Size(emitter.thresholds().routines.maxLaneOrder));
  return made;
}

Size jacobiBytes(const ir::Node& node) {
  const ir::Value* a = node.operand(0);
  return blockPerMatrix(node) * kn::jacobiElements(ir::minimum(a->shape().end()[-2], a->shape().back())) *
         ir::bytesOf(a->dtype());
}

constexpr GpuRoutine kGpuRoutines[] = {
    {Op::Cumulative, cumulativeCall, cumulativeBlocks},
    {Op::Argsort, sortCall, blockPerRow, resultBytes},
    {Op::Sort, sortCall, blockPerRow, twoOrdersBytes},
    {Op::ArgTopK, argTopKCall, blockPerRow, twoOrdersBytes},
    {Op::Fft, transformCall, fourierBlocks, fourierBytes},
    {Op::Rfft, transformCall, fourierBlocks, fourierBytes},
    {Op::RfftAdjoint, transformCall, fourierBlocks, fourierBytes},
    {Op::Twiddles, twiddlesCall, threadPerPoint, fourierBytes},
    {Op::WindowArgmax, windowArgmaxCall, threadPerElement},
    {Op::SolveTriangular, solveTriangularCall, blockPerStrip},
    {Op::Lu, matrixCall, blockPerMatrix},
    {Op::Cholesky, matrixCall, blockPerMatrix},
    {Op::Qr, blockOrThreadCall, blockPerMatrix},
    {Op::Eigh, blockOrThreadCall, blockPerMatrix, jacobiBytes},
    {Op::Svd, blockOrThreadCall, blockPerMatrix, jacobiBytes},
    {Op::CholeskyBanded, blockOrThreadCall, blockPerMatrix},
    {Op::BandedTangent, blockOrThreadCall, blockPerMatrix},
    {Op::BandedAdjoint, blockOrThreadCall, blockPerMatrix},
    {Op::SolveBanded, matrixCall, threadPerColumn},
};

}  // namespace

const GpuRoutine& gpuRoutineFor(const ir::Node& node) { return rowFor(kGpuRoutines, node); }

}  // namespace kiln::schedule
