#include "compiler/schedule/cuda/pool_gradients.h"

#include "compiler/ir/expr.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/rules.h"

namespace kiln::schedule {
namespace {

/// So many windows are spelled out, and more are a reduction. Beyond the second, sorting is less work.
constexpr int64_t kMostSpelledWindows = 9;
constexpr int64_t kMostCoveringWindows = 256;

/// The `WindowArgmax` at whose places, in each image and channel, a node adds; or null.
const ir::Node* searchBehind(const ir::Node& node) {
  if (node.op != ir::Op::Scatter || node.get<ir::Write>() != ir::Write::Add || node.operands.size() != 5 ||
      node.operand(0)->rank() != 3 || !ir::isFloat(node.result()->dtype())) {
    return nullptr;
  }
  const ir::Value* places = node.operand(4);
  // A tile takes some images or channels.
  while (const ir::Node* slice = places->producerIf(ir::Op::Slice)) {
    const ir::Window &window = slice->get<ir::Window>(),
                     whole = ir::Window::whole(slice->operand(0)->shape());
    for (size_t axis = 2; axis < whole.shape.size(); ++axis) {
      if (window.shape[axis] != whole.shape[axis] || window.steps[axis] != whole.steps[axis]) return nullptr;
    }
    places = slice->operand(0);
  }
  const ir::Node* search = places->producerIf(ir::Op::WindowArgmax);
  if (!search || !passes::holdsPositions(node.operand(2), 0) || !passes::holdsPositions(node.operand(3), 1))
    return nullptr;
  const ir::Shape& windows = node.operand(4)->shape();
  const ir::Shape flat = {windows[0], windows[1], ir::elementCount(search->get<ir::Convolution>().input)};
  return node.result()->shape() == flat ? search : nullptr;
}

/// Along each axis, the most windows whose span holds one pixel.
ir::Shape coveringWindows(const ir::Convolution& form) {
  ir::Shape counts;
  for (size_t axis = 0; axis < form.kernel.size(); ++axis)
    counts.push_back(ir::ceilDiv((form.kernel[axis] - 1) * form.dilation[axis] + 1, form.strides[axis]));
  return counts;
}

/// What one window gives each pixel. `back` says how far it lies before the last that may cover the pixel,
/// along a space axis. A window that does not exist reads as zeros.
ir::Expr shareOfWindow(ir::Builder& builder, const ir::Node& scatter, const ir::Convolution& form,
                       const ir::Shape& shape, const std::function<ir::Value*(int axis)>& back) {
  const auto positions = [&](int axis) { return ir::Expr(builder, builder.iota(shape, axis)); };
  ir::Values window = {positions(0).value(), positions(1).value()};
  std::optional<ir::Expr> pixel;
  for (int axis = 0; axis < std::ssize(form.input); ++axis) {
    const ir::Expr at = positions(2 + axis);
    const ir::Expr last = ir::apply(ir::Op::FloorDiv, {at + form.padding[axis], form.strides[axis]});
    window.push_back((last - at.with(back(axis))).value());
    pixel = pixel ? *pixel * at.with(builder.broadcast(builder.sizeValue(form.input[axis]), shape)) + at : at;
  }
  const auto ofWindow = [&](ir::Value* x) {
    ir::Values operands = window;
    operands.insert(operands.begin(), x);
    return ir::Expr(builder, builder.add(ir::Op::Gather, std::move(operands)));
  };
  return where(equal(ofWindow(scatter.operand(4)), *pixel), ofWindow(scatter.operand(1)), 0);
}

ir::Value* asGather(ir::Builder& builder, const ir::Node& node) {
  const ir::Node* search = searchBehind(node);
  if (!search) return nullptr;
  const auto& form = search->get<ir::Convolution>();
  const ir::Shape counts = coveringWindows(form);
  if (!hasAtMost(counts, kMostCoveringWindows)) return nullptr;

  ir::Shape shape = ir::sizesAt(node.result()->shape(), {0, 1});
  shape.insert(shape.end(), form.input.begin(), form.input.end());
  std::optional<ir::Expr> total;
  if (hasAtMost(counts, kMostSpelledWindows)) {
    for (int64_t number = 0; number < ir::elementCount(counts).constantTerm(); ++number) {
      addTerm(total, shareOfWindow(builder, node, form, shape, [&](int axis) {
                const int64_t step = ir::elementCount({counts.begin(), counts.begin() + axis}).constantTerm();
                const int64_t back = number / step % counts[axis].constantTerm();
                return builder.filled({ir::DType::I64, shape}, static_cast<double>(back));
              }));
    }
  } else {
    const int rank = shape.size();
    shape.insert(shape.end(), counts.begin(), counts.end());
    const auto back = [&](int axis) { return builder.iota(shape, rank + axis); };
    total = sum(shareOfWindow(builder, node, form, shape, back), ir::axisRange(rank, shape.size()));
  }
  ir::Value* gradient = builder.reshape(total->value(), node.result()->shape());
  return ir::isUniformly(node.operand(0), 0) ? gradient
                                             : builder.add(ir::Op::Add, {node.operand(0), gradient});
}

}  // namespace

void gatherPoolGradients(ir::Function& function) {
  bool pools = false;
  forEachNode(*function.body, [&](const ir::Node& node) { pools |= node.op == ir::Op::WindowArgmax; });
  if (pools) passes::applyRule(function.graph, *function.body, asGather);
}

}  // namespace kiln::schedule
