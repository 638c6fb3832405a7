#include "compiler/schedule/fusion/interior.h"

#include <algorithm>

namespace kiln::schedule {
namespace {

using ir::Op;
using ir::Size;

/// A comparison that has one value before a position along an axis, and the other from there on.
struct Switch {
  int axis;
  Size position;
  bool holdsAfter;
};

std::optional<Switch> switchOf(const Sweep& sweep, const Sweep::Term& term) {
  if (term.op != Op::Less && term.op != Op::LessEqual) return std::nullopt;
  if (sweep.terms[term.operands[0]].dtype != ir::DType::I64) return std::nullopt;
  const auto left = sweep.asAffine(term.operands[0]);
  auto margin = sweep.asAffine(term.operands[1]);  // It holds where this is not negative.
  if (!left || !margin) return std::nullopt;
  margin->addMultiple(*left, -1);
  if (term.op == Op::Less) margin->offset += -1;
  if (std::ranges::count(margin->strides, 0) + 1 != std::ssize(margin->strides)) return std::nullopt;
  for (int axis = 0; axis < std::ssize(margin->strides); ++axis) {
    if (margin->strides[axis] == 1) return Switch{axis, -margin->offset, true};
    if (margin->strides[axis] == -1) return Switch{axis, margin->offset + 1, false};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Interior> interiorOf(const Sweep& sweep, const Thresholds& thresholds) {
  const int64_t near = 2 * thresholds.widestBorder;
  std::optional<Interior> interior;
  for (size_t i = 0; i < sweep.terms.size(); ++i) {
    const std::optional<Switch> test = switchOf(sweep, sweep.terms[i]);
    if (!test) continue;
    const auto& [axis, position, holdsAfter] = *test;
    const bool isEarly = ir::provablyAtMost(position, near);
    if (ir::provablyAtMost(sweep.extents[axis], near) ||
        (!isEarly && !ir::provablyAtMost(sweep.extents[axis] - near, position)))
      continue;
    if (!interior) interior = {sweep, ir::Shape(sweep.extents.size()), sweep.extents};
    if (isEarly) {
      interior->begins[axis] = ir::maximum(interior->begins[axis], position);
    } else {
      interior->ends[axis] = ir::minimum(interior->ends[axis], position);
    }
    interior->sweep.terms[i] = {
        .kind = Sweep::Term::Kind::Constant,
        .dtype = ir::DType::Bool,
        .constant = ir::Literal::ofInteger(ir::DType::Bool, isEarly == holdsAfter ? 1 : 0)};
  }
  return interior;
}

}  // namespace kiln::schedule
