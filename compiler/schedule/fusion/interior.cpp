#include "compiler/schedule/fusion/interior.h"

#include <algorithm>

namespace kiln::schedule {
namespace {

using ir::Op;
using ir::Size;

/// A comparison that has one value before a position along the axis, and the other from there on.
struct Switch {
  Size position;
  bool holdsAfter;
};

std::optional<Switch> switchOf(const Sweep& sweep, const Sweep::Term& term, int axis) {
  if (term.op != Op::Less && term.op != Op::LessEqual) return std::nullopt;
  if (sweep.terms[term.operands[0]].dtype != ir::DType::I64) return std::nullopt;
  const auto left = sweep.asAffine(term.operands[0]);
  auto margin = sweep.asAffine(term.operands[1]);  // It holds where this is not negative.
  if (!left || !margin) return std::nullopt;
  margin->addMultiple(*left, -1);
  if (term.op == Op::Less) margin->offset += -1;
  if (std::ranges::count(margin->strides, 0) + 1 != std::ssize(margin->strides)) return std::nullopt;
  if (margin->strides[axis] == 1) return Switch{-margin->offset, true};
  if (margin->strides[axis] == -1) return Switch{margin->offset + 1, false};
  return std::nullopt;
}

}  // namespace

std::optional<Interior> interiorOf(const Sweep& sweep, int axis, const Thresholds& thresholds) {
  const Size& extent = sweep.extents[axis];
  const int64_t near = 2 * thresholds.widestBorder;
  std::optional<Interior> interior;
  for (size_t i = 0; i < sweep.terms.size(); ++i) {
    const std::optional<Switch> test = switchOf(sweep, sweep.terms[i], axis);
    const bool isEarly = test && ir::provablyAtMost(test->position, near);
    if (!isEarly && !(test && ir::provablyAtMost(extent - near, test->position))) continue;
    if (!interior) interior = {sweep, 0, extent};
    if (isEarly) {
      interior->begin = ir::maximum(interior->begin, test->position);
    } else {
      interior->end = ir::minimum(interior->end, test->position);
    }
    interior->sweep.terms[i] = {.kind = Sweep::Term::Kind::Constant,
                                .dtype = ir::DType::Bool,
                                .constant = ir::Literal::ofInteger(ir::DType::Bool, isEarly == test->holdsAfter ? 1 : 0)};
  }
  return interior;
}

}  // namespace kiln::schedule
