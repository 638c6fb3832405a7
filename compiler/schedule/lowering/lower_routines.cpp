#include "compiler/schedule/lowering/lower_routines.h"

#include "codegen_templates/common/scratch_sizes.h"
#include "codegen_templates/cuda/kernel_frame.h"
#include "compiler/support/diagnostic.h"

namespace kiln::schedule {
namespace {

using ir::Op;
using ir::Shape;
using ir::Size;
using ir::Value;

constexpr int kSpaceAxes = 3;  // Of `kn::WindowGeometry`.

/// The product of the sizes from `first` up to `end`.
Size countBetween(const Shape& shape, int first, int end) {
  return ir::elementCount(ir::sizesAt(shape, ir::axisRange(first, end)));
}

const Size& rowsOf(const Value* matrices) { return matrices->shape()[matrices->rank() - 2]; }

/// The input channels of a convolution that is worth the scratch for Winograd's method.
std::optional<int64_t> winogradChannels(const ir::Node& node, const kn::Thresholds& thresholds) {
  const auto& form = node.get<ir::Convolution>();
  const std::vector<int64_t> ones{1, 1};
  const std::optional<int64_t> channels = node.operand(0)->shape()[1].asConstant();
  const bool suits = node.op == Op::Conv && form.kernel == Shape{3, 3} && form.strides == ones &&
                     form.dilation == ones && form.groups == 1 &&
                     channels >= thresholds.minWinogradChannels && channels <= kn::kMaxWinogradChannels;
  return suits ? channels : std::nullopt;
}

class RoutineCall {
 public:
  RoutineCall(Emitter& emitter, Storage& storage, const ir::Node& node)
      : emitter_(emitter),
        storage_(storage),
        node_(node),
        first_(node.operand(0)),
        dtype_(first_->dtype()),
        elementBytes_(ir::bytesOf(dtype_)),
        workers_(emitter.context().workers),
        thresholds_(emitter.thresholds().routines) {}

  void emit() {
    switch (node_.op) {
      case Op::Cumulative: return cumulative();
      case Op::Argsort: return argsort();
      case Op::Cholesky:
      case Op::Lu: return factorization();
      case Op::SolveTriangular: return solveTriangular();
      case Op::Conv:
      case Op::ConvInputGradient:
      case Op::ConvFilterGradient: return convolution();
      case Op::WindowArgmax: return windowArgmax();
      case Op::SnapshotDistance: return snapshotDistance();
      default: throw InternalError("`{}` cannot be scheduled", name());
    }
  }

 private:
  std::string name() const { return std::string(ir::infoOf(node_.op).name); }
  RoutineFamily family(const char* name) const { return {name, dtype_}; }

  Expr denseInput(int operand) { return emitter_.inDenseMemory(node_.operand(operand)).pointer(); }
  Expr denseOutput(int result = 0) {
    return storage_.place(node_.result(result), {.dense = true}).pointer(true);
  }

  void launch(const Size& flops, Routine routine) {
    routine.name = kernelNameOf(node_);
    if (routine.function.empty()) routine.function = name();
    routine.work = routineWork(node_, flops);
    emitter_.emitRoutine(std::move(routine));
  }

  void cumulative() {
    const auto& [combiner, axis, reverse] = node_.get<ir::Accumulation>();
    const Shape& shape = first_->shape();
    const Size outer = countBetween(shape, 0, axis);
    const Size inner = countBetween(shape, axis + 1, shape.size());
    const bool sums = combiner == ir::Combiner::Sum;
    const bool mayCutLines = sums && !ir::provablyAtMost(shape[axis], kn::kBlockThreads);
    launch(ir::elementCount(shape),
           {.function = sums ? "cumulativeSum" : "cumulativeProduct",
            .arguments = {outer, shape[axis], inner, flag(reverse), denseInput(0), denseOutput()},
            .gpuBlocks = ir::ceilDiv(outer * inner, mayCutLines ? 1 : kn::kBlockThreads)});
  }

  void argsort() {
    const Size rows = countBetween(first_->shape(), 0, first_->rank() - 1);
    const Size& n = first_->shape().back();
    launch(0, {.arguments = {rows, n, denseInput(0), denseOutput()},
               .family = family("sort"),
               .cpuScratch = kn::argsortScratchBytes(rows, n, workers_),
               .gpuBlocks = rows,
               .gpuScratch = node_.result()->type.bytes()});
  }

  void factorization() {
    const Size batch = countBetween(first_->shape(), 0, first_->rank() - 2);
    const Size& n = rowsOf(first_);
    std::vector<Expr> arguments = {batch, n, denseInput(0)};
    for (size_t i = 0; i < node_.results.size(); ++i) arguments.push_back(denseOutput(i));
    launch(ir::floorDiv(batch * n * n * n * (node_.op == Op::Lu ? 2 : 1), 3),
           {.arguments = std::move(arguments),
            .family = family("linalg"),
            .cpuScratch = kn::linalgScratchBytes(n, n, workers_, elementBytes_, thresholds_),
            .gpuBlocks = batch});
  }

  void solveTriangular() {
    const Size& n = rowsOf(first_);
    const Size& k = node_.result()->shape().back();
    const Shape flat = {countBetween(first_->shape(), 0, first_->rank() - 2), n, n};
    auto a = emitter_.inMemory(first_).reshaped(first_->shape(), flat);
    if (!a) a = emitter_.inDenseMemory(first_).reshaped(first_->shape(), flat);
    launch(
        flat[0] * n * n * k,
        {.arguments = {flat[0], n, k, a->matrix(), a->address.strides[0],
                       flag(node_.get<ir::Triangle>() == ir::Triangle::Lower), denseInput(1), denseOutput()},
         .family = family("linalg"),
         .cpuScratch = kn::linalgScratchBytes(n, k, workers_, elementBytes_, thresholds_),
         .gpuBlocks = flat[0] * ir::ceilDiv(k, kn::kWarpThreads)});
  }

  Expr geometry(const Shape& x, const Shape& y) const {
    const auto& form = node_.get<ir::Convolution>();
    std::vector<Expr> fields = {x[0], x[1], y[1], form.groups};
    fields.resize(fields.size() + kSpaceAxes - form.input.size(), aggregate("WindowAxis", {}));
    for (size_t axis = 0; axis < form.input.size(); ++axis) {
      fields.push_back(
          aggregate("WindowAxis", {x[2 + axis], y[2 + axis], form.kernel[axis], form.strides[axis],
                                   form.padding[axis], form.dilation[axis]}));
    }
    return aggregate("WindowGeometry", std::move(fields));
  }

  /// On a GPU, it has become products.
  void convolution() {
    const Shape& second = node_.operand(1)->shape();
    const Shape& result = node_.result()->shape();
    const bool findsFilter = node_.op == Op::ConvFilterGradient;
    const Shape& x = node_.op == Op::ConvInputGradient ? result : first_->shape();
    const Shape& y = node_.op == Op::Conv ? result : findsFilter ? second : first_->shape();
    const Size filterSize = ir::elementCount(findsFilter ? result : second);
    const Size pixels = countBetween(y, 2, y.size());

    // Under a tight budget it works in smaller blocks.
    const std::optional<int64_t> channels = winogradChannels(node_, thresholds_);
    const Size planned = Size::symbol(ir::kQuotaSymbol);
    const Size quota = channels ? planned : ir::minimum(planned, thresholds_.convQuota);
    const Size bytes =
        findsFilter ? kn::convFilterGradientScratchBytes(filterSize, pixels, workers_, elementBytes_, quota,
                                                         thresholds_)
        : channels  ? kn::convWinogradScratchBytes(filterSize, pixels, *channels, workers_, elementBytes_,
                                                   quota, thresholds_)
                    : kn::convScratchBytes(filterSize, pixels, workers_, elementBytes_, quota, thresholds_);
    launch(2 * x[0] * pixels * filterSize,
           {.function = node_.get<ir::Convolution>().isGuarded ? "guardedConvFilterGradient" : name(),
            .arguments = {geometry(x, y), denseInput(0), denseInput(1), denseOutput(), quota},
            .family = family("conv"),
            .cpuScratch = bytes});
  }

  void windowArgmax() {
    const Shape& windows = node_.result()->shape();
    launch(0, {.arguments = {geometry(first_->shape(), windows), denseInput(0), denseOutput()},
               .family = family("pool"),
               .gpuBlocks = ir::ceilDiv(ir::elementCount(windows), kn::kBlockThreads)});
  }

  void snapshotDistance() {
    const Size distance = emitter_.bind(
        "distance", call(name(), {emitter_.scalarOf(first_), emitter_.scalarOf(node_.operand(1))}));
    emitter_.assign(storage_.place(node_.result(), {}), distance);
  }

  Emitter& emitter_;
  Storage& storage_;
  const ir::Node& node_;
  Value* first_;
  ir::DType dtype_;
  int64_t elementBytes_;
  Size workers_;
  const kn::Thresholds& thresholds_;
};

}  // namespace

void lowerRoutine(Emitter& emitter, Storage& storage, const ir::Node& node) {
  RoutineCall(emitter, storage, node).emit();
}

std::string kernelNameOf(const ir::Node& node) {
  const std::string operation(ir::infoOf(node.op).name);
  return node.result()->name.empty() ? operation : operation + "_" + node.result()->name;
}

Work routineWork(const ir::Node& node, const Size& flops) {
  Size bytes = node.result()->type.bytes();
  for (const Value* operand : node.operands) bytes += operand->type.bytes();
  return {flops, bytes, {&node}};
}

Expr spellGuards(ir::Guards guards) { return aggregate("Guards", {flag(guards.left), flag(guards.right)}); }

Work productWork(const ir::Node& product) {
  return routineWork(product,
                     2 * ir::elementCount(product.operand(0)->shape()) * product.result()->shape().back());
}

}  // namespace kiln::schedule
