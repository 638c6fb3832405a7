#include "compiler/schedule/fusion/sweep_axes.h"

#include <algorithm>
#include <cmath>

namespace kiln::schedule {
namespace {

using ir::Axes;
using ir::Size;

void keepAxes(Sweep& sweep, const Axes& axes) {
  Axes reduced, colliding;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (isReduced(sweep, axes[i])) reduced.push_back(i);
    if (collides(sweep, axes[i])) colliding.push_back(i);
  }
  sweep.reducedAxes = reduced;
  sweep.collidingAxes = colliding;
  sweep.extents = ir::sizesAt(sweep.extents, axes);
  for (Sweep::Access* access : sweep.accesses()) {
    access->view.address.strides = ir::sizesAt(access->view.address.strides, axes);
  }
  if (!reduced.empty()) return;
  for (Sweep::Output& output : sweep.outputs) output.combiner.reset();
}

/// Follows the memory order of the last access that moves along every axis.
void sortAxes(Sweep& sweep, const Estimate& estimate) {
  const std::vector<Size>* guide = nullptr;
  for (const Sweep::Access* access : sweep.accesses()) {
    const std::vector<Size>& strides = access->view.address.strides;
    if (access->view.buffer && std::count(strides.begin(), strides.end(), 0) == 0) guide = &strides;
  }
  if (!guide) return;
  Axes axes = ir::axisRange(0, sweep.extents.size());
  const auto key = [&](int axis) { return std::pair(-std::abs(estimate((*guide)[axis])), axis); };
  std::sort(axes.begin(), axes.end(), [&](int a, int b) { return key(a) < key(b); });
  keepAxes(sweep, axes);
}

}  // namespace

bool isReduced(const Sweep& sweep, int axis) {
  return std::count(sweep.reducedAxes.begin(), sweep.reducedAxes.end(), axis) > 0;
}

bool collides(const Sweep& sweep, int axis) { return std::ranges::count(sweep.collidingAxes, axis) > 0; }

void normalizeAxes(Sweep& sweep, const Estimate& estimate) {
  keepAxes(sweep, ir::longAxes(sweep.extents));
  if (!sweep.ordered) sortAxes(sweep, estimate);

  for (int inner = sweep.extents.size() - 1; inner > 0; --inner) {
    const auto accesses = sweep.accesses();
    const bool contiguous = std::all_of(accesses.begin(), accesses.end(), [&](const Sweep::Access* access) {
      const std::vector<Size>& strides = access->view.address.strides;
      return strides[inner - 1] == strides[inner] * sweep.extents[inner];
    });
    if (!contiguous || isReduced(sweep, inner) != isReduced(sweep, inner - 1)) continue;
    if (collides(sweep, inner - 1) && !collides(sweep, inner)) sweep.collidingAxes.push_back(inner);
    sweep.extents[inner] *= sweep.extents[inner - 1];
    keepAxes(sweep, ir::otherAxes({inner - 1}, sweep.extents.size()));
  }
}

}  // namespace kiln::schedule
