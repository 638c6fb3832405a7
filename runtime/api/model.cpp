#include <algorithm>
#include <exception>
#include <utility>

#include "runtime/gpu/memory_pool.h"
#include "runtime/host_array.h"
#include "runtime/include/kiln/runtime.h"
#include "runtime/model/memory_plan.h"
#include "runtime/model/names.h"
#include "runtime/model/summary.h"
#include "runtime/model/weights.h"

namespace kiln {

using namespace runtime;

namespace {

Tensor viewAs(kiln_dtype dtype, const Tensor& value, std::string_view name) {
  return HostArray{name, value.bytes().data(), encodingOf(value.dtype()), value.shape()}.view(toDType(dtype));
}

Tensor viewAs(kiln_dtype dtype, const Argument& given) {
  if (!given.isOnDevice) return viewAs(dtype, given.value, given.name);
  if (given.value.dtype() == toDType(dtype)) return given.value;
  throw badInput(given.name, "it is {} on a GPU, where nothing is converted to {}", given.value.formatType(),
                 nameOf(toDType(dtype)));
}

Tensor argumentFrom(std::span<const Argument> given, const kiln_entry& entry, const kiln_tensor& declared) {
  const auto found = std::ranges::find(given, std::string_view(declared.name), &Argument::name);
  if (found != given.end()) return viewAs(declared.dtype, *found);
  return Tensor::view(toDType(declared.dtype), defaultOf(entry, declared), {});
}

Inputs gatherInputs(const kiln_descriptor& model, const kiln_entry& entry, std::span<const Argument> given) {
  DimBinder binder(model, entry);
  for (auto each = given.begin(); each != given.end(); ++each) {
    const auto& [name, value, isOnDevice] = *each;
    if (std::ranges::find(given.begin(), each, name, &Argument::name) != each) throw givenTwice(name);
    const Parameter parameter = findParameter(entry, name);
    if (parameter.isDim) {
      if (isOnDevice) throw badInput(name, "a dim cannot be on a GPU");
      requireOneNumber(name, value.shape(), entry.dims[parameter.index]);
      binder.bindDim(parameter.index, viewAs(KILN_I64, value, name).as<int64_t>()[0], name);
    } else {
      binder.bindArgument(parameter.index, value.shape(), name);
    }
  }
  Inputs inputs;
  inputs.arguments.reserve(entry.argument_count);
  for (const kiln_tensor& declared : argumentsOf(entry))
    inputs.arguments.push_back(argumentFrom(given, entry, declared));
  inputs.dims = binder.finish();
  inputs.isOnDevice = std::ranges::any_of(given, &Argument::isOnDevice);
  return inputs;
}

/// Binds those of `dims` that the entry has.
DimBinder bindSizes(const kiln_descriptor& model, const kiln_entry& entry, const DimSizes& dims) {
  DimBinder binder(model, entry);
  for (const auto& [name, size] : dims) {
    checkDimName(model, name);
    if (const auto dim = indexOf(dimsOf(entry), name)) binder.bindDim(*dim, size, name);
  }
  return binder;
}

kiln_options toAbi(const OpenOptions& options) {
  return {.size = sizeof(kiln_options),
          .memory_budget = options.memoryBudget,
          .threads = options.threads,
          .seed = options.seed,
          .devices = options.devices.empty() ? nullptr : options.devices.c_str(),
          .synchronize = options.synchronize,
          .weights_file = options.weightsFile.empty() ? nullptr : options.weightsFile.c_str()};
}

}  // namespace

struct Model::Parts {
  Parts(Library library, OpenOptions chosen)
      : options(std::move(chosen)), instance(std::move(library), abiOptions()) {
    if (const std::string& beside = instance.library().weightsPath(); !beside.empty())
      weightsFile.emplace(options.weightsFile.empty() ? beside : options.weightsFile);
  }

  kiln_options abiOptions() {
    kiln_options abi = toAbi(options);
    if (options.interrupt) abi.interrupt = askToInterrupt;
    abi.interrupt_context = this;
    return abi;
  }

  /// An exception cannot pass through a library, so it waits here for the call to end.
  static int32_t askToInterrupt(void* context) {
    Parts& parts = *static_cast<Parts*>(context);
    try {
      parts.options.interrupt();
    } catch (...) {
      parts.interruption = std::current_exception();
    }
    return parts.interruption ? 1 : 0;
  }

  template <class... Operands>
  void run(Operands&&... operands) try {
    instance.run(operands...);
  } catch (const std::exception&) {
    if (interruption) std::rethrow_exception(std::exchange(interruption, nullptr));
    throw;
  }

  /// The memory that is kept for results may be what a call lacks.
  template <class Work>
  auto retryWithoutKeptMemory(Work work) {
    try {
      return work();
    } catch (const Exception& error) {
      if (error.fault() != Fault::Memory || !trimPools()) throw;
    }
    return work();
  }

  bool trimPools() {
    bool hasTrimmed = false;
    for (auto& [gpu, pool] : resultPools) hasTrimmed = pool.trim() || hasTrimmed;
    return hasTrimmed;
  }

  std::vector<DeviceTensor> allocateResults(const kiln_entry& entry, const Dims& dims) {
    const std::vector<int32_t> gpus = instance.findGpus(entry).ofResults;
    for (auto& [gpu, pool] : resultPools) pool.startRound();
    std::vector<DeviceTensor> results;
    for (Shape& shape : instance.resultShapes(entry, dims)) {
      const kiln_tensor& declared = entry.results[results.size()];
      const DType dtype = toDType(declared.dtype);
      const int gpu = gpus[results.size()];
      GpuMemoryPool& pool =
          resultPools.try_emplace(gpu, gpu, GpuMemoryKind::Device, GpuMemoryPool::Users::Unknown)
              .first->second;
      std::shared_ptr<std::byte> memory = pool.take(byteCount(shape, sizeOf(dtype)).value_or(0));
      if (!memory) {
        throw Error(Fault::Memory, "out of memory: cuda:{} has no room for `{}` of `{}`, which is {}{}", gpu,
                    declared.name, entry.name, nameOf(dtype), formatShape(shape));
      }
      results.push_back({dtype, std::move(shape), gpu, std::move(memory)});
    }
    return results;
  }

  OpenOptions options;
  std::exception_ptr interruption;
  Instance instance;
  std::optional<RetainedFile> weightsFile;
  std::map<int, GpuMemoryPool> resultPools;  // By ordinal.
};

Model::Model(const std::string& libraryPath, const OpenOptions& options) {
  Library library(libraryPath);
  checkDeviceNames(library.descriptor(), options.devices);
  parts_ = std::make_unique<Parts>(std::move(library), options);
}

Model::Model(Model&&) noexcept = default;
Model& Model::operator=(Model&&) noexcept = default;
Model::~Model() = default;

const kiln_descriptor& Model::descriptor() const { return parts_->instance.descriptor(); }

std::span<const std::byte> Model::libraryBytes() const { return parts_->instance.library().bytes(); }

std::span<const std::byte> Model::weightsFileBytes() const {
  return parts_->weightsFile ? parts_->weightsFile->bytes() : std::span<const std::byte>();
}

std::vector<Tensor> Model::call(std::string_view name, std::span<const Argument> arguments) {
  const kiln_entry& entry = findEntry(descriptor(), name);
  return parts_->retryWithoutKeptMemory([&] {
    Call call = parts_->instance.prepare(entry, gatherInputs(descriptor(), entry, arguments));
    std::vector<Tensor> results;
    results.reserve(entry.result_count);  // Nothing may fail once the state has changed.
    parts_->run(call);
    for (NamedTensor& result : std::move(call).takeResults()) results.push_back(std::move(result.tensor));
    return results;
  });
}

std::vector<DeviceTensor> Model::callOnDevice(std::string_view name, std::span<const Argument> arguments,
                                              void* stream) {
  const kiln_entry& entry = findEntry(descriptor(), name);
  const Inputs inputs = gatherInputs(descriptor(), entry, arguments);
  std::vector<DeviceTensor> results = parts_->allocateResults(entry, inputs.dims);
  std::vector<void*> pointers;
  pointers.reserve(entry.argument_count + entry.result_count);
  for (const Tensor& argument : inputs.arguments) pointers.push_back(argument.bytes().data());
  for (const DeviceTensor& result : results) pointers.push_back(result.data.get());
  parts_->retryWithoutKeptMemory([&] {
    parts_->run(entry, inputs.dims.data(), pointers.data(), pointers.data() + entry.argument_count, stream);
  });
  return results;
}

void Model::callUnchecked(const kiln_entry& entry, const int64_t* dims, const void* const* arguments,
                          void* const* results) {
  parts_->run(entry, dims, arguments, results);
}

Tensor Model::state(std::string_view name) {
  return parts_->instance.readState(findState(descriptor(), name));
}

void Model::setState(std::string_view name, const Tensor& value) {
  const kiln_state& state = findState(descriptor(), name);
  requireShape(state, value.shape(), name);
  parts_->instance.writeState(state.name, viewAs(state.dtype, value, name));
}

std::vector<std::string> Model::loadWeights(const std::string& path, const LoadOptions& options) {
  const Archive archive = openWeights(path, options.renames, descriptor());
  std::vector<StoredWeight> weights =
      matchWeights(descriptor(), archive, options.partial ? WeightMatch::Partial : WeightMatch::Complete);
  // Loading a save of the same seed is how a program resumes its run.
  const uint64_t seed = parts_->options.seed;
  const bool hasStream =
      indexOf(statesOf(descriptor()), kRandomStream) && archive.members.contains(kRandomStream);
  if (seed != 0 && hasStream && archive.open(kRandomStream).read(DType::I64).elements<uint64_t>()[0] != seed)
    dropRandomStream(weights);
  std::vector<std::string> names;
  names.reserve(weights.size());
  for (const StoredWeight& each : weights) names.emplace_back(each.state->name);
  runtime::loadWeights(parts_->instance, weights, options.undoable);
  return names;
}

void Model::saveWeights(const std::string& path, const SaveOptions& options) {
  checkWeightsPath(path);
  AtomicFile file(path);
  runtime::saveWeights(file, parts_->instance,
                       options.paramsOnly ? SaveScope::Params : SaveScope::Everything);
  file.commit();
}

void Model::releaseWorkspace() {
  parts_->instance.releaseWorkspace();
  parts_->trimPools();
}

std::string Model::summary(std::string_view name, const DimSizes& dims) const {
  const kiln_descriptor& model = descriptor();
  Summary summary(model);
  for (const kiln_entry& entry : name.empty() ? entriesOf(model) : std::span(&findEntry(model, name), 1))
    summary.addOutputs(model, entry, bindSizes(model, entry, dims));
  return toJson(summary).text();
}

std::string Model::memory(std::string_view name, const DimSizes& dims, const MemoryOptions& options) const {
  const kiln_descriptor& model = descriptor();
  const kiln_entry& entry = findEntry(model, name);
  kiln_options settings = toAbi(parts_->options);
  if (options.memoryBudget != 0) settings.memory_budget = options.memoryBudget;
  const MemoryForecast forecast(model, entry, settings, bindSizes(model, entry, dims), options.maximize,
                                options.replays);
  return toJson(model, entry, forecast).text();
}

}  // namespace kiln
