#include "runtime/model/signature.h"

#include <algorithm>

#include "runtime/error.h"
#include "runtime/text.h"

namespace kiln::runtime {

// The public headers must list the dtypes themselves.
#define KN_CHECK(dtype, name, abi, Element, ...)           \
  static_assert(static_cast<DType>(abi) == DType::dtype && \
                kDTypeOf<Element>.value_or(DType::dtype) == DType::dtype);
KN_DTYPE_TABLE(KN_CHECK)
#undef KN_CHECK

std::string formatType(const kiln_tensor& tensor) {
  std::vector<std::string> sizes;
  for (const kiln_axis& axis : axesOf(tensor)) sizes.emplace_back(axis.text);
  return fmt::format("{}{}", nameOf(toDType(tensor.dtype)), sizes.empty() ? "" : "[" + join(sizes) + "]");
}

Sizes::Sizes(const kiln_descriptor& model, const kiln_entry& entry, const Dims& dims)
    : slots_(entry.slot_count) {
  model.functions->evaluate_sizes(&entry, dims.data(), slots_.data());
}

Shape Sizes::shapeOf(const kiln_tensor& tensor) const {
  Shape shape;
  shape.reserve(tensor.rank);
  for (const kiln_axis& axis : axesOf(tensor)) shape.push_back(slots_[axis.slot]);
  return shape;
}

std::string DimBinder::Argument::mismatch() const {
  return fmt::format("its shape is {}, but `{}` is {}", formatShape(shape), declared->name,
                     formatType(*declared));
}

DimBinder::DimBinder(const kiln_descriptor& model, const kiln_entry& entry)
    : model_(&model), entry_(&entry), dims_(entry.dim_count) {
  arguments_.reserve(entry.argument_count);
  for (size_t dim = 0; dim < dims_.size(); ++dim) {
    if (entry.dims[dim].fixed >= 0) dims_[dim] = {entry.dims[dim].fixed, "this build of the model (--dim)"};
  }
}

void DimBinder::bindDim(size_t dim, int64_t size, const std::string& origin) {
  const char* name = entry_->dims[dim].name;
  if (size < 0) throw badInput(origin, "the dim {} is a size, so it cannot be {}", name, size);
  std::optional<Binding>& bound = dims_[dim];
  if (!bound) bound = {size, origin};
  if (bound->size != size) {
    throw badInput(origin, "here {0} is {1}, but in {2} {0} is {3}", name, size, bound->origin, bound->size);
  }
}

void DimBinder::bindArgument(size_t argument, const Shape& shape, const std::string& origin) {
  const Argument& given = arguments_.emplace_back(Argument{&entry_->arguments[argument], shape, origin});
  const std::span<const kiln_axis> axes = axesOf(*given.declared);
  const auto fits = [](const kiln_axis& axis, int64_t size) {
    return axis.constant < 0 || axis.constant == size;
  };
  if (!std::ranges::equal(axes, shape, fits)) {
    const bool fitsReversed = std::equal(axes.begin(), axes.end(), shape.rbegin(), shape.rend(), fits);
    throw badInput(origin, "{}{}", given.mismatch(), fitsReversed ? "; is it transposed?" : "");
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i].dim >= 0) bindDim(axes[i].dim, shape[i], origin);
  }
}

std::optional<int64_t> DimBinder::sizeOfDim(size_t dim) const {
  return dims_[dim] ? std::optional(dims_[dim]->size) : std::nullopt;
}

bool DimBinder::isComplete() const {
  return std::ranges::all_of(dims_, [](const auto& binding) { return binding.has_value(); });
}

Dims DimBinder::finish() const {
  Dims dims;
  for (const std::optional<Binding>& binding : dims_) {
    if (!binding) {
      throw Error(Fault::Usage, "`{0}` needs the size of the dim {1}: add {1}=N", entry_->name,
                  entry_->dims[dims.size()].name);
    }
    dims.push_back(binding->size);
  }
  const Sizes sizes(*model_, *entry_, dims);
  for (const Argument& given : arguments_) {
    if (const Shape wanted = sizes.shapeOf(*given.declared); wanted != given.shape) {
      throw badInput(given.origin, "{}, which is {} here", given.mismatch(), formatShape(wanted));
    }
  }
  return dims;
}

}  // namespace kiln::runtime
