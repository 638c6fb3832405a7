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

SumOfProducts asSum(const Product& product, const Estimate& estimate) {
  using Kind = Sweep::Term::Kind;
  const ir::DType dtype = product.result.buffer->dtype;
  View right = product.right;
  std::swap(right.address.strides.end()[-2], right.address.strides.back());

  Sweep sweep{.extents = product.shape, .reducedAxes = {static_cast<int>(product.shape.size())}};
  sweep.extents.push_back(product.depth);
  sweep.terms = {{Kind::Load, dtype, overAllAxes(product.left, 1)},
                 {Kind::Load, dtype, overAllAxes(right, 2)},
                 {.kind = Kind::Apply, .dtype = dtype, .op = ir::Op::Mul, .operands = {0, 1}}};
  sweep.outputs = {{overAllAxes(product.result, 0), 2, ir::Combiner::Sum}};

  // Neighbouring threads otherwise take neighbouring columns, or rows if there is one column.
  const View& varying = product.columns() == 1 ? product.left : right;
  const bool liesAlongDepth =
      varying.address.strides.back() == 1 && estimate(product.depth) >= 2 * kThreadsAlongDepth;
  return {std::move(sweep), {.width = liesAlongDepth ? kThreadsAlongDepth : 1}};
}

}  // namespace kiln::schedule
