#include "python/native/entry.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "runtime/model/instance.h"
#include "runtime/model/names.h"

namespace kiln::python {

Entry::Entry(std::shared_ptr<SharedModel> model, const kiln_entry& entry)
    : model_(std::move(model)), entry_(&entry) {
  const bool takesDeviceMemory = runtime::takesDeviceMemory(model_->constant().descriptor());
  for (const kiln_tensor& argument : runtime::argumentsOf(entry))
    parameters_.push_back({argument.name, runtime::toDType(argument.dtype), takesDeviceMemory});
  std::vector<kiln_dim> dims(entry.dims, entry.dims + entry.dim_count);
  std::ranges::sort(dims, {}, &kiln_dim::position);
  positionalCount_ = parameters_.size();
  for (const kiln_dim& dim : dims) {
    const bool isPositional = dim.position >= 0;
    parameters_.insert(isPositional ? parameters_.begin() + dim.position : parameters_.end(),
                       {dim.name, DType::I64});
    positionalCount_ += isPositional;
  }

  const nb::module_ names = nb::module_::import_("kiln._names");
  for (Parameter& parameter : parameters_)
    parameter.identifier = nb::cast<std::string>(names.attr("identifier")(parameter.name));
  if (entry.result_count > 1)
    packResults_ = names.attr("packer")(runtime::namesOf(runtime::resultsOf(entry)));
}

const Entry::Parameter& Entry::find(std::string_view keyword) const {
  auto found = std::ranges::find(parameters_, keyword, &Parameter::name);
  if (found == parameters_.end()) found = std::ranges::find(parameters_, keyword, &Parameter::identifier);
  if (found == parameters_.end()) throw runtime::unknownParameter(*entry_, keyword);
  return *found;
}

template <class Result>
nb::object Entry::pack(std::vector<Result> results, nb::object (*convert)(Result)) const {
  if (results.empty()) return nb::none();
  if (results.size() == 1) return convert(std::move(results[0]));
  nb::list items;
  for (Result& result : results) items.append(convert(std::move(result)));
  return packResults_(items);
}

nb::object Entry::call(const nb::args& positional, const nb::kwargs& named) const {
  if (positional.size() > positionalCount_)
    throw runtime::Error(Fault::Usage, "{} arguments are too many for {}", positional.size(), signature());
  Lender lender;
  std::vector<Argument> arguments;
  arguments.reserve(positional.size() + named.size());
  const auto give = [&](const Parameter& parameter, nb::handle value) {
    if (parameter.mayBeOnGpu) {
      arguments.push_back(lender.borrowAnywhere(value, parameter.dtype, parameter.name));
    } else {
      arguments.emplace_back(parameter.name, lender.borrow(value, parameter.dtype, parameter.name));
    }
  };
  for (const nb::handle value : positional) give(parameters_[arguments.size()], value);
  for (const auto [keyword, value] : named) give(find(nb::cast<std::string_view>(keyword)), value);

  if (lender.hasGpuArrays())
    return pack(model_->use([&](Model& model) { return model.callOnDevice(name(), arguments); }),
                toDeviceArray);
  return pack(model_->use([&](Model& model) { return model.call(name(), arguments); }), toNumpy);
}

}  // namespace kiln::python
