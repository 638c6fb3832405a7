#include "runtime/model/instance.h"

#include "runtime/error.h"
#include "runtime/tensor.h"

namespace kiln::runtime {

bool takesDeviceMemory(const kiln_descriptor& model) {
  return model.target == std::string_view("cuda") &&
         model.functions->size > offsetof(kiln_functions, find_gpus);
}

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

std::vector<Shape> Instance::resultShapes(const kiln_entry& entry, const Dims& dims) {
  const Sizes sizes(descriptor(), entry, dims);
  std::vector<Shape> shapes;
  for (const kiln_tensor& result : resultsOf(entry)) {
    shapes.push_back(sizes.shapeOf(result));
    if (!byteCount(shapes.back(), sizeOf(toDType(result.dtype)))) checkPlan(entry, dims);
  }
  return shapes;
}

Call Instance::prepare(const kiln_entry& entry, Inputs inputs) {
  // That plan would count copies of the arguments.
  if (!inputs.isOnDevice) checkPlan(entry, inputs.dims);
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
  const int64_t* dims = call.inputs_.dims.data();
  call.inputs_.isOnDevice
      ? run(*call.entry_, dims, call.argumentData_.data(), call.resultData_.data(), nullptr)
      : run(*call.entry_, dims, call.argumentData_.data(), call.resultData_.data());
}

void Instance::run(const kiln_entry& entry, const int64_t* dims, const void* const* arguments,
                   void* const* results) {
  require(functions().call(model_.get(), &entry, dims, arguments, results));
}

void Instance::run(const kiln_entry& entry, const int64_t* dims, const void* const* arguments,
                   void* const* results, void* stream) {
  requireDeviceCalls();
  require(functions().call_on_device(model_.get(), &entry, dims, arguments, results, stream));
}

EntryGpus Instance::findGpus(const kiln_entry& entry) {
  requireDeviceCalls();
  EntryGpus gpus{std::vector<int32_t>(entry.argument_count), std::vector<int32_t>(entry.result_count)};
  require(functions().find_gpus(model_.get(), &entry, gpus.ofArguments.data(), gpus.ofResults.data()));
  return gpus;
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

void Instance::requireDeviceCalls() const {
  if (!takesDeviceMemory(descriptor()))
    throw Error(Fault::Usage, "`{}` takes only host memory; build it again with `--target cuda`",
                descriptor().name);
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
