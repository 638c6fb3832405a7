#include "compiler/tapes/tape_costs.h"

#include <algorithm>

#include "compiler/ir/estimate.h"

namespace kiln::tapes {

using namespace ir;

namespace {

constexpr double kStoreCost = 16;  // For each element.
constexpr double kStreamCost = 4;  // For each tape, so that a few large ones beat many small ones.
constexpr double kPivotCost = 40;  // A division or a root that the next row has to wait for.
constexpr double kSortingCost = 64;

double elements(const Shape& shape) {
  double count = 1;
  for (const Size& size : shape) count *= std::max(typical(size), 1.0);
  return count;
}

double elements(const Value* value) { return elements(value->shape()); }

/// The products of a convolution: each element of its output meets one filter.
double convolutionCost(const Node& node) {
  const Value* output =
      node.op == Op::Conv ? node.result() : node.operand(node.op == Op::ConvInputGradient ? 0 : 1);
  const Value* filter = node.op == Op::ConvFilterGradient ? node.result() : node.operand(1);
  return elements(output) * elements(filter) / elements({filter->shape()[0]});
}

}  // namespace

double typicalBytes(const Type& type) { return elements(type.shape) * bytesOf(type.dtype); }

double costToStore(const Type& type) { return kStreamCost + kStoreCost * elements(type.shape); }

double costToCarry(const Type& type) { return elements(type.shape); }

double costToCompute(const Node& node) {
  const OpInfo& info = infoOf(node.op);
  const double count = elements(node.result());
  if (info.kind == OpKind::Source || info.kind == OpKind::View) return 0;
  if (info.kind == OpKind::Elementwise) return count * info.cost;
  const Value* first = node.operand(0);
  const double inner = first->rank() > 0 ? elements({first->shape().back()}) : 1;
  switch (node.op) {
    case Op::Matmul: return count * inner;
    case Op::Cholesky:
    case Op::SolveTriangular:
    case Op::Lu: return count * inner + kPivotCost * elements(first) / inner;
    case Op::Conv:
    case Op::ConvInputGradient:
    case Op::ConvFilterGradient: return convolutionCost(node);
    case Op::Argsort: return count * kSortingCost;
    case Op::Reduce:
    case Op::Cumulative:
    case Op::WindowArgmax: return 2 * elements(first);
    default: return count;
  }
}

}  // namespace kiln::tapes
