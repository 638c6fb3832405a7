#include "compiler/schedule/lower_routines.h"

#include "codegen_templates/scratch_sizes.h"
#include "compiler/support/diagnostic.h"

namespace kiln::schedule {
namespace {

using ir::Op;
using ir::Shape;
using ir::Size;
using ir::Value;

constexpr int kSpaceAxes = 3;  // Of `kn::WindowGeometry`.

Expr aggregate(std::string type, std::vector<Expr> fields) {
  return Apply{std::move(type), std::move(fields), Apply::Form::Aggregate};
}

Expr flag(bool value) { return ir::Literal::ofInteger(ir::DType::Bool, value ? 1 : 0); }

/// The product of the sizes from `first` up to `end`.
Size countOf(const Shape& shape, int first, int end) {
  return ir::elementCount(ir::sizesAt(shape, ir::axisRange(first, end)));
}

const Size& rowsOf(const Value* matrices) { return matrices->shape()[matrices->rank() - 2]; }

class RoutineCall {
 public:
  RoutineCall(Emitter& emitter, Storage& storage, const ir::Node& node)
      : emitter_(emitter),
        storage_(storage),
        node_(node),
        first_(node.operand(0)),
        dtype_(first_->dtype()),
        elementBytes_(ir::bytesOf(dtype_)),
        workers_(emitter.context().workers) {}

  void emit() {
    switch (node_.op) {
      case Op::Matmul: return matmul();
      case Op::Pack: return pack();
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
  static Expr team() { return call("team", {Frame{}}); }
  void require(const char* family) { emitter_.entry().routines.insert({family, dtype_}); }

  Expr denseInput(int operand) { return emitter_.inDenseMemory(node_.operand(operand)).pointer(); }
  Expr denseOutput(int result = 0) {
    return storage_.place(node_.result(result), {.dense = true}).pointer(true);
  }
  Expr scratch(const Size& bytes) {
    return Pointer{emitter_.allocateInWorkspace({ir::DType::U8, {bytes}}, "scratch"), 0, true};
  }

  /// The last two axes of a view.
  Expr matrix(const View& view, bool writes = false) const {
    const std::vector<Size>& strides = view.address.strides;
    return aggregate(fmt::format("Matrix<{}{}>", writes ? "" : "const ", typeName(dtype_)),
                     {view.pointer(writes), strides.end()[-2], writes ? 1 : strides.back()});
  }

  void launch(const Size& flops, const Emitter::Action& action) {
    const std::string& made = node_.result()->name;
    emitter_.launch(made.empty() ? name() : name() + "_" + made, {}, [&] {
      Size bytes;
      for (const Value* value : node_.operands) bytes += value->type.bytes();
      emitter_.noteWork({flops, bytes + node_.result()->type.bytes(), {&node_}});
      action();
    });
  }

  void launch(const Size& flops, const std::string& function, std::vector<Expr> arguments) {
    launch(flops, [&] { emitter_.emit(Evaluate{call(function, std::move(arguments))}); });
  }

  /// Loops over the batch axes of some views, until only matrices are left.
  void forEachMatrix(std::vector<View> views, const std::function<void(const std::vector<View>&)>& body) {
    const int axis = first_->rank() - views[0].address.strides.size();
    if (axis == first_->rank() - 2) return body(views);
    emitter_.repeat(first_->shape()[axis], false, [&](const Size& index) {
      for (View& view : views) view = view.row(index);
      forEachMatrix(views, body);
    });
  }

  void matmul() {
    require("matmul");
    const Size& m = rowsOf(first_);
    const Size& k = first_->shape().back();
    const Size& n = node_.result()->shape().back();
    const auto packed = emitter_.packed().find(node_.operand(1));
    const bool isPacked = packed != emitter_.packed().end();

    std::vector<View> views = {emitter_.inMemory(first_)};
    if (!isPacked) views.push_back(emitter_.inMemory(node_.operand(1)));
    const auto hasDenseRows = [&](const View& view) { return n == 1 || view.address.strides.back() == 1; };
    views.push_back(storage_.place(node_.result(), {.accepts = hasDenseRows}));
    const auto space = isPacked
                           ? std::nullopt
                           : std::optional(scratch(kn::matmulScratchBytes(m, n, k, workers_, elementBytes_)));

    launch(2 * ir::elementCount(first_->shape()) * n, [&] {
      forEachMatrix(views, [&](const std::vector<View>& matrices) {
        const Expr right = isPacked ? Pointer{packed->second, 0} : matrix(matrices[1]);
        std::vector<Expr> arguments = {
            team(), m, n, k, matrix(matrices[0]), right, matrix(matrices.back(), true), flag(false)};
        if (space) arguments.push_back(*space);
        emitter_.emit(Evaluate{call(isPacked ? "matmulPacked" : "matmul", std::move(arguments))});
      });
    });
  }

  void pack() {
    require("matmul");
    const Size& k = first_->shape()[0];
    const Size& n = first_->shape()[1];
    const View source = emitter_.inMemory(first_);
    const Size elements = ir::floorDiv(kn::packedRightBytes(k, n, elementBytes_), elementBytes_);
    const Buffer* buffer = emitter_.packed()[node_.result()] =
        emitter_.allocateInWorkspace({dtype_, {elements}}, "packed");
    launch(0, "packRight", {k, n, matrix(source), Pointer{buffer, 0, true}});
  }

  void cumulative() {
    const auto& [combiner, axis, reverse] = node_.get<ir::Accumulation>();
    const Shape& shape = first_->shape();
    launch(ir::elementCount(shape), combiner == ir::Combiner::Sum ? "cumulativeSum" : "cumulativeProduct",
           {team(), countOf(shape, 0, axis), shape[axis], countOf(shape, axis + 1, shape.size()),
            flag(reverse), denseInput(0), denseOutput()});
  }

  void argsort() {
    require("sort");
    const Size rows = countOf(first_->shape(), 0, first_->rank() - 1);
    const Size& n = first_->shape().back();
    launch(
        0, name(),
        {team(), rows, n, denseInput(0), denseOutput(), scratch(kn::argsortScratchBytes(rows, n, workers_))});
  }

  void factorization() {
    require("linalg");
    const Size batch = countOf(first_->shape(), 0, first_->rank() - 2);
    const Size& n = rowsOf(first_);
    std::vector<Expr> arguments = {team(), batch, n, denseInput(0)};
    for (size_t i = 0; i < node_.results.size(); ++i) arguments.push_back(denseOutput(i));
    arguments.push_back(scratch(kn::linalgScratchBytes(n, n, workers_, elementBytes_)));
    launch(ir::floorDiv(batch * n * n * n * (node_.op == Op::Lu ? 2 : 1), 3), name(), std::move(arguments));
  }

  void solveTriangular() {
    require("linalg");
    const Size& n = rowsOf(first_);
    const Size& k = node_.result()->shape().back();
    const Shape flat = {countOf(first_->shape(), 0, first_->rank() - 2), n, n};
    auto a = emitter_.inMemory(first_).reshaped(first_->shape(), flat);
    if (!a) a = emitter_.inDenseMemory(first_).reshaped(first_->shape(), flat);
    launch(flat[0] * n * n * k, name(),
           {team(), flat[0], n, k, matrix(*a), a->address.strides[0],
            flag(node_.get<ir::Triangle>() == ir::Triangle::Lower), denseInput(1), denseOutput(),
            scratch(kn::linalgScratchBytes(n, k, workers_, elementBytes_))});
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

  void convolution() {
    require("conv");
    const Shape& second = node_.operand(1)->shape();
    const Shape& result = node_.result()->shape();
    const bool findsFilter = node_.op == Op::ConvFilterGradient;
    const Shape& x = node_.op == Op::ConvInputGradient ? result : first_->shape();
    const Shape& y = node_.op == Op::Conv ? result : findsFilter ? second : first_->shape();
    const Size filterSize = ir::elementCount(findsFilter ? result : second);
    const Size pixels = countOf(y, 2, y.size());

    // Under a tight budget it works in smaller blocks.
    const Size allowance = ir::minimum(Size::symbol(ir::kAllowanceSymbol), kn::kConvAllowance);
    const Size bytes =
        findsFilter
            ? kn::convFilterGradientScratchBytes(filterSize, pixels, workers_, elementBytes_, allowance)
            : kn::convScratchBytes(filterSize, pixels, workers_, elementBytes_, allowance);
    launch(2 * x[0] * pixels * filterSize, name(),
           {team(), geometry(x, y), denseInput(0), denseInput(1), denseOutput(), allowance, scratch(bytes)});
  }

  void windowArgmax() {
    require("pool");
    launch(0, name(),
           {team(), geometry(first_->shape(), node_.result()->shape()), denseInput(0), denseOutput()});
  }

  void snapshotDistance() {
    const Expr distance = call(name(), {emitter_.scalarOf(first_), emitter_.scalarOf(node_.operand(1))});
    emitter_.emit(Assign{storage_.place(node_.result(), {}).element(), distance});
  }

  Emitter& emitter_;
  Storage& storage_;
  const ir::Node& node_;
  Value* first_;
  ir::DType dtype_;
  int64_t elementBytes_;
  Size workers_;
};

}  // namespace

void lowerRoutine(Emitter& emitter, Storage& storage, const ir::Node& node) {
  RoutineCall(emitter, storage, node).emit();
}

}  // namespace kiln::schedule
