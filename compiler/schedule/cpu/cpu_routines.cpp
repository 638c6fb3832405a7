#include "compiler/schedule/cpu/cpu_routines.h"

#include "codegen_templates/common/factorization_scratch.h"
#include "codegen_templates/common/scratch_sizes.h"
#include "compiler/schedule/lowering/fourier.h"

namespace kiln::schedule {
namespace {

using ir::Op;
using ir::Shape;
using ir::Size;

/// The sizes that a convolution shares with its two gradients.
struct ConvolutionSizes {
  ConvolutionSizes(const ir::Node& node, const kn::Thresholds& thresholds) {
    const Shape &first = node.operand(0)->shape(), &second = node.operand(1)->shape();
    const Shape& result = node.result()->shape();
    const bool findsFilter = node.op == Op::ConvFilterGradient;
    x = node.op == Op::ConvInputGradient ? result : first;
    y = node.op == Op::Conv ? result : findsFilter ? second : first;
    filterSize = ir::elementCount(findsFilter ? result : second);
    pixels = ir::elementCount({y.begin() + 2, y.end()});

    const auto& form = node.get<ir::Convolution>();
    const std::vector<int64_t> ones{1, 1};
    const std::optional<int64_t> channels = x[1].asConstant();
    if (node.op == Op::Conv && form.kernel == Shape{3, 3} && form.strides == ones && form.dilation == ones &&
        form.groups == 1 && channels >= thresholds.minWinogradChannels &&
        channels <= kn::kMaxWinogradChannels)
      winogradChannels = channels;
    quota = Size::symbol(ir::kQuotaSymbol);
    if (!winogradChannels) quota = ir::minimum(quota, thresholds.convQuota);
  }

  Shape x;
  Shape y;
  Size filterSize;
  Size pixels;
  std::optional<int64_t> winogradChannels;  // If that method is worth its scratch.
  Size quota;                               // Under a tight budget it works in smaller blocks.
};

RoutineCall convolutionCall(Emitter& emitter, Storage& storage, const ir::Node& node) {
  const auto& form = node.get<ir::Convolution>();
  const ConvolutionSizes sizes(node, emitter.thresholds().routines);
  return {form.isGuarded ? "guardedConvFilterGradient" : ir::infoOf(node.op).name,
          {spellGeometry(form, sizes.x, sizes.y), denseInput(emitter, node.operand(0)),
           denseInput(emitter, node.operand(1)), denseOutput(storage, node.result()), sizes.quota},
          2 * sizes.x[0] * sizes.pixels * sizes.filterSize};
}

Size convolutionScratch(const ir::Node& node, const Size& workers, const kn::Thresholds& thresholds) {
  const auto [x, y, filterSize, pixels, channels, quota] = ConvolutionSizes(node, thresholds);
  const int bytes = ir::bytesOf(node.result()->dtype());
  if (node.op == Op::ConvFilterGradient)
    return kn::convFilterGradientScratchBytes(filterSize, pixels, workers, bytes, quota, thresholds);
  return channels
             ? kn::convWinogradScratchBytes(filterSize, pixels, *channels, workers, bytes, quota, thresholds)
             : kn::convScratchBytes(filterSize, pixels, workers, bytes, quota, thresholds);
}

Size argsortScratch(const ir::Node& node, const Size& workers, const kn::Thresholds& /*thresholds*/) {
  return kn::argsortScratchBytes(leadingCount(node.result(), 1), node.result()->shape().back(), workers);
}

Size sortScratch(const ir::Node& node, const Size& workers, const kn::Thresholds& /*thresholds*/) {
  const ir::Value* x = node.operand(0);
  return kn::sortScratchBytes(leadingCount(x, 1), x->shape().back(), workers, ir::bytesOf(x->dtype()));
}

Size argTopKScratch(const ir::Node& node, const Size& workers, const kn::Thresholds& thresholds) {
  const ir::Value* x = node.operand(0);
  return kn::argTopKScratchBytes(leadingCount(x, 1), x->shape().back(), node.get<ir::Selection>().count,
                                 workers, thresholds);
}

Size fourierScratch(const ir::Node& node, const Size& workers, const kn::Thresholds& thresholds) {
  return kn::fourier::workspaceFor(fourierPlan(node, TargetKind::Cpu, thresholds), transformedLines(node),
                                   workers, ir::bytesOf(node.result()->dtype()), thresholds)
      .totalBytes;
}

Size linalgScratch(const ir::Node& node, const Size& workers, const kn::Thresholds& thresholds) {
  const ir::Type& last = node.operands.back()->type;
  const Size columns = node.operands.size() > 1 ? last.shape.back() : 0;
  return kn::linalgScratchBytes(leadingCount(node.operand(0), 2), last.shape.end()[-2], columns, workers,
                                ir::bytesOf(last.dtype), thresholds);
}

template <kn::Factorization kind>
Size orthogonalScratch(const ir::Node& node, const Size& workers, const kn::Thresholds& thresholds) {
  const ir::Value* a = node.operand(0);
  return kn::orthogonalScratchBytes(kind, leadingCount(a, 2), a->shape().end()[-2], a->shape().back(),
                                    workers, ir::bytesOf(a->dtype()), thresholds);
}

Size bandedScratch(const ir::Node& node, const Size& workers, const kn::Thresholds& thresholds) {
  const ir::Value* band = node.operand(0);
  return kn::bandedScratchBytes(leadingCount(band, 2), band->shape().end()[-2], band->shape().back(), workers,
                                ir::bytesOf(band->dtype()), thresholds);
}

constexpr CpuRoutine kCpuRoutines[] = {
    {Op::Cumulative, cumulativeCall},
    {Op::Argsort, sortCall, "sort", argsortScratch},
    {Op::Sort, sortCall, "sort", sortScratch},
    {Op::ArgTopK, argTopKCall, "sort", argTopKScratch},
    {Op::Fft, transformCall, "fourier", fourierScratch},
    {Op::Rfft, transformCall, "fourier", fourierScratch},
    {Op::RfftAdjoint, transformCall, "fourier", fourierScratch},
    {Op::Twiddles, twiddlesCall, "fourier", fourierScratch},
    {Op::Conv, convolutionCall, "conv", convolutionScratch},
    {Op::ConvInputGradient, convolutionCall, "conv", convolutionScratch},
    {Op::ConvFilterGradient, convolutionCall, "conv", convolutionScratch},
    {Op::WindowArgmax, windowArgmaxCall, "pool"},
    {Op::WindowMax, windowArgmaxCall, "pool"},
    {Op::SolveTriangular, solveTriangularCall, "linalg", linalgScratch},
    {Op::Lu, matrixCall, "linalg", linalgScratch},
    {Op::Cholesky, matrixCall, "linalg", linalgScratch},
    {Op::CholeskyAdjoint, matrixCall, "linalg", linalgScratch},
    {Op::Qr, matrixCall, "orthogonal", orthogonalScratch<kn::Factorization::Qr>},
    {Op::Eigh, matrixCall, "orthogonal", orthogonalScratch<kn::Factorization::Eigh>},
    {Op::Svd, matrixCall, "orthogonal", orthogonalScratch<kn::Factorization::Svd>},
    {Op::CholeskyBanded, matrixCall, "banded", bandedScratch},
    {Op::BandedTangent, matrixCall, "banded", bandedScratch},
    {Op::BandedAdjoint, matrixCall, "banded", bandedScratch},
    {Op::SolveBanded, matrixCall, "banded"},
};

}  // namespace

const CpuRoutine& cpuRoutineFor(const ir::Node& node) { return rowFor(kCpuRoutines, node); }

}  // namespace kiln::schedule
