#include "compiler/schedule/lowering/fourier.h"

#include <bit>

#include "compiler/ir/estimate.h"

namespace kiln::schedule {
namespace {

using ir::Size;

/// A table may be made before the branch that knows its length to be positive.
Size positiveLength(const ir::Node& node) {
  const auto* table = std::get_if<ir::TwiddleTable>(&node.attribute);
  return table ? table->length : ir::maximum(node.get<ir::Transform>().length, 1);
}

bool servesRealSignals(const ir::Node& node) {
  return node.op == ir::Op::Twiddles ? node.get<ir::TwiddleTable>().isReal : node.op != ir::Op::Fft;
}

}  // namespace

RoutineCall transformCall(Emitter& emitter, Storage& storage, const ir::Node& node) {
  const auto& [axis, length] = node.get<ir::Transform>();
  const ir::Shape& shape = node.result()->shape();
  std::vector<Expr> arguments = {ir::elementCount({shape.begin(), shape.begin() + axis}), length,
                                 ir::elementCount({shape.begin() + axis + 1, shape.end()})};
  for (ir::Value* operand : node.operands) arguments.push_back(denseInput(emitter, operand));
  for (const ir::Value* result : node.results) arguments.push_back(denseOutput(storage, result));
  return {ir::infoOf(node.op).name, std::move(arguments), transformFlops(node)};
}

Size transformFlops(const ir::Node& node) {
  // The usual count is 5 n log2(n), and half that for a real signal. A dim has a typical logarithm.
  const Size& length = node.get<ir::Transform>().length;
  const int64_t passes = std::bit_width(static_cast<uint64_t>(std::max(ir::typical(length), 1.0))) - 1;
  return transformedLines(node) * length * (5 * passes / (servesRealSignals(node) ? 2 : 1));
}

RoutineCall twiddlesCall(Emitter& /*emitter*/, Storage& storage, const ir::Node& node) {
  return {"twiddles",
          {positiveLength(node), flag(servesRealSignals(node)), denseOutput(storage, node.result())}};
}

ir::TwiddleTable twiddlesFor(const ir::Node& transform, const Target& target) {
  const auto plan = fourierPlan(transform, target.kind, target.thresholds.routines);
  const Size elements = target.kind == TargetKind::Cpu ? tableElements(plan) : gpuTableElements(plan);
  return {{transform.result()->dtype(), {elements}}, positiveLength(transform), servesRealSignals(transform)};
}

kn::fourier::Plan<Size> fourierPlan(const ir::Node& node, TargetKind target,
                                    const kn::Thresholds& thresholds) {
  // A GPU has one method for real and complex signals, and no thresholds to change.
  const bool isCpu = target == TargetKind::Cpu;
  const bool isReal = isCpu && servesRealSignals(node);
  const kn::Thresholds used = isCpu ? thresholds : kn::Thresholds{};
  const Size length = positiveLength(node);
  if (!length.isConstant()) return kn::fourier::boundsFor(length, isReal, used);
  const auto [points, smooth, rows, columns, chirp, filter, untangling, stripRoots] =
      kn::fourier::planFor(length.constantTerm(), isReal, used);
  return {points, smooth, rows, columns, chirp, filter, untangling, stripRoots};
}

Size transformedLines(const ir::Node& node) {
  if (node.op == ir::Op::Twiddles) return 1;
  const ir::Shape& shape = node.result()->shape();
  return ir::elementCount(ir::sizesAt(shape, ir::otherAxes({node.get<ir::Transform>().axis}, shape.size())));
}

}  // namespace kiln::schedule
