#include "compiler/schedule/cuda/kernel_group.h"

#include <algorithm>

#include "compiler/schedule/lowering/routines.h"

namespace kiln::schedule {
namespace {

using ir::Size;

/// Each term or output may need a parameter, of which a kernel has 4 KiB.
constexpr size_t kMostGroupTerms = 160;

bool isSmall(const Sweep& sweep, const GpuAxes& axes, const Thresholds& thresholds) {
  return hasAtMost(sweep.extents, thresholds.mostSmallPositions) && axes.parts == 1;
}

bool reducesRows(const Sweep& sweep, const GpuAxes& axes) {
  return axes.kind == GpuAxes::Kind::Rows && axes.parts == 1 && axes.width > 1 && sweep.extents.size() == 2 &&
         sweep.reducedAxes == ir::Axes{1};
}

/// Whether a row stays before the place where the next one starts.
bool keepsToItsRow(const Sweep::Access& access, const ir::Shape& extents) {
  const std::vector<Size>& strides = access.view.address.strides;
  if (access.isIndirect() || strides[0] == 0) return false;
  return strides.size() == 1 || strides[1] == 0 ||
         (strides[1] == 1 && ir::provablyAtMost(extents[1], strides[0]));
}

/// Whether each row alone touches what that row writes.
bool haveIndependentRows(std::vector<Sweep>& sweeps) {
  std::unordered_map<const Buffer*, Affine> written;
  for (const Sweep& sweep : sweeps) {
    for (const Sweep::Output& output : sweep.outputs)
      written[output.access.view.buffer] = output.access.view.address;
  }
  for (Sweep& sweep : sweeps) {
    for (const Sweep::Access* access : sweep.accesses()) {
      const auto found = written.find(access->view.buffer);
      if (found == written.end()) continue;
      const Affine& address = access->view.address;
      const bool startsAlike =
          address.offset == found->second.offset && address.strides[0] == found->second.strides[0];
      if (!startsAlike || !keepsToItsRow(*access, sweep.extents)) return false;
    }
  }
  return true;
}

/// The same positions in another shape, if every access allows it.
std::optional<Sweep> reshaped(Sweep sweep, const ir::Shape& shape) {
  if (!sweep.reducedAxes.empty() || sweep.ordered ||
      ir::elementCount(sweep.extents) != ir::elementCount(shape))
    return std::nullopt;
  for (Sweep::Access* access : sweep.accesses()) {
    const auto view = access->view.reshaped(sweep.extents, shape);
    if (!view) return std::nullopt;
    access->view = *view;
  }
  sweep.extents = shape;
  return sweep;
}

bool readsFrom(const Sweep& sweep, const Buffer* buffer) {
  return std::any_of(sweep.terms.begin(), sweep.terms.end(),
                     [&](const Sweep::Term& term) { return term.access.view.buffer == buffer; });
}

}  // namespace

KernelGroup::KernelGroup(std::string name, Product product)
    : kind_(Kind::Product), name_(std::move(name)), product_(std::move(product)) {}

KernelGroup::KernelGroup(std::string name, Sweep sweep, GpuAxes axes, const Thresholds& thresholds)
    : kind_(isSmall(sweep, axes, thresholds) ? Kind::Small
            : reducesRows(sweep, axes)       ? Kind::Rows
                                             : Kind::Closed),
      name_(std::move(name)),
      terms_(sweep.terms.size() + sweep.outputs.size()) {
  sweeps_.push_back(std::move(sweep));
  axes_.push_back(std::move(axes));
}

int KernelGroup::device() const {
  return (product_ ? product_->result : sweeps_[0].outputs[0].access.view).buffer->device;
}

bool KernelGroup::takeEpilogue(const Sweep& sweep) {
  if (kind_ != Kind::Product || !readsFrom(sweep, product_->result.buffer)) return false;
  const auto epilogue = reshaped(sweep, product_->shape);
  // Other blocks are still reading the operands, and have yet to write their parts of the product.
  const auto interferes = [&](const Sweep::Output& output) {
    const View& view = output.access.view;
    return view.buffer == product_->left.buffer || view.buffer == product_->right.buffer ||
           (view.buffer == product_->result.buffer && view != product_->result) || output.access.isIndirect();
  };
  if (!epilogue || !epilogue->readsOnlyInStep(product_->result) ||
      std::any_of(epilogue->outputs.begin(), epilogue->outputs.end(), interferes)) {
    return false;
  }
  sweeps_.push_back(*epilogue);
  kind_ = Kind::Closed;
  return true;
}

/// The sweep with a row's positions, if it has any, as its reduced axis.
std::optional<Sweep> KernelGroup::asRows(Sweep sweep, const GpuAxes& axes) const {
  const ir::Shape& shape = sweeps_[0].extents;
  if (!sweep.reducedAxes.empty())
    return reducesRows(sweep, axes) && sweep.extents == shape ? std::optional(sweep) : std::nullopt;
  if (sweep.extents == ir::Shape{shape[0]}) return sweep;
  std::optional<Sweep> rows = reshaped(std::move(sweep), shape);
  if (rows) rows->reducedAxes = {1};
  return rows;
}

bool KernelGroup::take(const std::string& name, const Sweep& sweep, const GpuAxes& axes,
                       const Thresholds& thresholds) {
  const size_t terms = terms_ + sweep.terms.size() + sweep.outputs.size();
  if (terms > kMostGroupTerms || sweep.outputs[0].access.view.buffer->device != device()) return false;
  if (kind_ == Kind::Small && isSmall(sweep, axes, thresholds)) {
    sweeps_.push_back(sweep);
  } else if (const auto rows = kind_ == Kind::Rows ? asRows(sweep, axes) : std::nullopt) {
    sweeps_.push_back(*rows);
    if (!haveIndependentRows(sweeps_)) {
      sweeps_.pop_back();
      return false;
    }
  } else {
    return false;
  }
  axes_.push_back(axes);
  terms_ = terms;
  if (name != "copy") name_ = name;
  return true;
}

Work KernelGroup::work() const {
  Work total = product_ ? productWork(*product_->node) : Work{};
  for (const Sweep& sweep : sweeps_) total += sweep.work();
  return total;
}

GpuLoops KernelGroup::loops(const Threads& threads, Declarations& declarations) const {
  if (product_)
    return emitProductLoops(*product_, sweeps_.empty() ? nullptr : sweeps_.data(), threads, declarations);
  if (kind_ == Kind::Rows) return emitRowLoops(sweeps_, axes_[0], threads, declarations);
  if (kind_ == Kind::Closed) return emitGpuLoops(sweeps_[0], axes_[0], threads, declarations);
  GpuLoops all{.blocks = 1};
  for (size_t i = 0; i < sweeps_.size(); ++i) {
    if (i > 0) all.body.push_back(barrier());
    for (Statement& statement : emitGpuLoops(sweeps_[i], axes_[i], threads, declarations).body)
      all.body.push_back(std::move(statement));
  }
  return all;
}

}  // namespace kiln::schedule
