#include "compiler/schedule/cuda/product.h"

namespace kiln::schedule {
namespace {

/// So many neighbours share a sum whose terms lie side by side. They read whole sectors, and need few
/// shuffles.
constexpr int kThreadsAlongDepth = 8;

/// With a stride of 0 for the axis that it lacks, of the batch, the rows, the columns and the depth.
Sweep::Access overAllAxes(View view, int lackedFromEnd) {
  std::vector<ir::Size>& strides = view.address.strides;
  strides.insert(strides.end() - lackedFromEnd, 0);
  return {std::move(view)};
}

}  // namespace

int addWidenedLoad(Sweep& sweep, Sweep::Access access, ir::DType dtype) {
  const ir::DType stored = access.view.buffer->dtype;
  const int load = sweep.terms.size();
  sweep.terms.push_back({Sweep::Term::Kind::Load, stored, std::move(access)});
  if (stored == dtype) return load;
  sweep.terms.push_back(
      {.kind = Sweep::Term::Kind::Apply, .dtype = dtype, .op = ir::Op::Cast, .operands = {load}});
  return load + 1;
}

bool streamsNarrowMatrix(const ir::Node& product, const Thresholds& thresholds) {
  const ir::Value* result = product.result();
  const auto isThinAgainst = [&](int side, const ir::Size& extent) {
    return product.operand(side)->dtype() != result->dtype() &&
           ir::provablyAtMost(extent, thresholds.mostSummedRows);
  };
  return isThinAgainst(1, result->shape().end()[-2]) || isThinAgainst(0, result->shape().back());
}

SumOfProducts asSum(const Product& product, const Estimate& estimate) {
  const ir::DType dtype = product.result.buffer->dtype;
  View right = product.right;
  std::swap(right.address.strides.end()[-2], right.address.strides.back());

  Sweep sweep{.extents = product.shape, .reducedAxes = {static_cast<int>(product.shape.size())}};
  sweep.extents.push_back(product.depth);
  const int leftTerm = addWidenedLoad(sweep, overAllAxes(product.left, 1), dtype);
  const int rightTerm = addWidenedLoad(sweep, overAllAxes(right, 2), dtype);
  sweep.terms.push_back({.kind = Sweep::Term::Kind::Apply,
                         .dtype = dtype,
                         .op = ir::Op::Mul,
                         .operands = {leftTerm, rightTerm}});
  sweep.outputs = {{overAllAxes(product.result, 0), rightTerm + 1, ir::Combiner::Sum}};

  // Neighbouring threads otherwise take neighbouring columns, or rows if there is one column.
  const View& varying = product.columns() == 1 ? product.left : right;
  const bool liesAlongDepth =
      varying.address.strides.back() == 1 && estimate(product.depth) >= 2 * kThreadsAlongDepth;
  return {std::move(sweep), {.width = liesAlongDepth ? kThreadsAlongDepth : 1}};
}

}  // namespace kiln::schedule
