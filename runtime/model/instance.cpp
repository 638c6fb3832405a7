#include "runtime/model/instance.h"

#include "runtime/error.h"

namespace kiln::runtime {

Instance::Instance(Library library, kiln_options options)
    : library_(std::move(library)), model_(nullptr, functions().close) {
  if (!options.weights_file && !library_.weightsPath().empty())
    options.weights_file = library_.weightsPath().c_str();
  kiln_model* model = nullptr;
  require(functions().open(&descriptor(), &options, &model));
  model_.reset(model);
}

void Instance::checkPlan(const kiln_entry& entry, const Dims& dims) {
  int64_t bytes = 0;
  require(functions().workspace_size(model_.get(), &entry, dims.data(), &bytes));
}

Call Instance::prepare(const kiln_entry& entry, Inputs inputs) {
  checkPlan(entry, inputs.dims);
  const Sizes sizes(descriptor(), entry, inputs.dims);
  Call call;
  call.entry_ = &entry;
  call.inputs_ = std::move(inputs);
  call.argumentData_.reserve(entry.argument_count);
  call.resultData_.reserve(entry.result_count);
  call.results_.reserve(entry.result_count);
  for (const Tensor& argument : call.inputs_.arguments) call.argumentData_.push_back(argument.bytes().data());
  for (const kiln_tensor& result : resultsOf(entry)) {
    call.results_.push_back({result.name, Tensor(toDType(result.dtype), sizes.shapeOf(result))});
    call.resultData_.push_back(call.results_.back().tensor.bytes().data());
  }
  return call;
}

void Instance::run(Call& call) {
  run(*call.entry_, call.inputs_.dims.data(), call.argumentData_.data(), call.resultData_.data());
}

void Instance::run(const kiln_entry& entry, const int64_t* dims, const void* const* arguments,
                   void* const* results) {
  require(functions().call(model_.get(), &entry, dims, arguments, results));
}

Tensor Instance::readState(const kiln_state& state) {
  Tensor value(toDType(state.dtype), Shape(state.shape, state.shape + state.rank));
  require(functions().read_state(model_.get(), state.name, value.bytes().data(), value.bytes().size()));
  return value;
}

void Instance::writeState(const std::string& name, const Tensor& value) {
  require(functions().write_state(model_.get(), name.c_str(), value.bytes().data(), value.bytes().size()));
}

void Instance::readStatePart(const kiln_state& state, size_t offset, std::span<std::byte> part) {
  require(functions().read_state_part(model_.get(), state.name, offset, part.data(), part.size()));
}

void Instance::writeStatePart(const kiln_state& state, size_t offset, std::span<const std::byte> part) {
  require(functions().write_state_part(model_.get(), state.name, offset, part.data(), part.size()));
}

void Instance::setProfiling(bool enabled) { functions().profile(model_.get(), enabled); }

kiln_stats Instance::stats() {
  kiln_stats stats{.size = sizeof stats};
  functions().stats(model_.get(), &stats);
  return stats;
}

void Instance::require(kiln_status status) const {
  if (status != KILN_OK) throwIfFailed(status, functions().error(model_.get()));
}

void throwIfFailed(kiln_status status, const char* message) {
  switch (status) {
    case KILN_OK: return;
    case KILN_OUT_OF_MEMORY: throw Error(Fault::Memory, "{}", message);
    case KILN_DEVICE_ERROR: throw Error(Fault::Device, "{}", message);
    default: throw Error(Fault::Input, "{}", message);
  }
}

}  // namespace kiln::runtime
