#pragma once

#include <map>

#include "runtime/model/instance.h"
#include "tests/cuda/dry_run.h"
#include "tests/cuda/gpu_fixture.h"

namespace kiln {

using DimsByName = std::map<std::string, int64_t>;

/// Floats in [-0.5, 0.5] and integers in [0, 10).
inline runtime::Inputs wavyInputs(const kiln_descriptor& model, const DimsByName& dims) {
  runtime::Inputs inputs;
  for (const kiln_dim& dim : runtime::dimsOf(*model.entries))
    inputs.dims.push_back(dim.fixed >= 0 ? dim.fixed : dims.at(dim.name));
  const runtime::Sizes sizes(model, *model.entries, inputs.dims);
  for (const kiln_tensor& argument : runtime::argumentsOf(*model.entries)) {
    const runtime::Tensor& tensor =
        inputs.arguments.emplace_back(runtime::toDType(argument.dtype), sizes.shapeOf(argument));
    const std::vector<float> numbers = wave(tensor.size() + inputs.arguments.size());
    for (int64_t i = 0; i < tensor.size(); ++i) {
      const float number = numbers[i + inputs.arguments.size()] / 2;
      if (argument.dtype == KILN_F32) tensor.as<float>()[i] = number;
      if (argument.dtype == KILN_F64) tensor.as<double>()[i] = number;
      if (argument.dtype == KILN_I64) tensor.as<int64_t>()[i] = (i * 3 + 7) % 10;
    }
  }
  return inputs;
}

/// The results of a call of the first entry, followed by the state that it leaves.
inline std::vector<double> outcomeOf(runtime::Instance& instance, const DimsByName& dims) {
  runtime::Call call =
      instance.prepare(*instance.descriptor().entries, wavyInputs(instance.descriptor(), dims));
  instance.run(call);
  std::vector<double> numbers;
  const auto append = [&](const runtime::Tensor& tensor) {
    for (int64_t i = 0; i < tensor.size(); ++i) numbers.push_back(tensor.toDouble(i));
  };
  for (const auto& result : call.results()) append(result.tensor);
  for (const kiln_state& state : runtime::statesOf(instance.descriptor())) append(instance.readState(state));
  return numbers;
}

/// A model for GPUs, beside the same model for the CPU without the optional passes.
class TwinModels {
 public:
  explicit TwinModels(const std::string& text, const std::optional<Thresholds>& thresholds = {})
      : gpu_(buildWith(text, thresholds)), cpu_(buildAndLoad(text, {.optimize = false})) {}

  const runtime::Library& forGpus() const { return gpu_; }

  /// Calls each twice.
  void expectAlike(const DimsByName& dims, uint64_t budget = 0) const {
    runtime::Instance onCpu(cpu_);
    runtime::Instance onGpu(gpu_, {.size = sizeof(kiln_options), .memory_budget = budget});
    for (int call = 0; call < 2; ++call) {
      EXPECT_THAT(outcomeOf(onGpu, dims),
                  testing::Pointwise(testing::NanSensitiveDoubleNear(1e-4), outcomeOf(onCpu, dims)))
          << "in call " << call << " with " << testing::PrintToString(dims) << " and a budget of " << budget;
    }
  }

 private:
  static runtime::Library buildWith(const std::string& text, const std::optional<Thresholds>& thresholds) {
    const ScratchFolder folder;
    CompiledModel({"model.kiln", text}, forStandIn(), thresholds).writeLibrary(folder / "libm.so", {});
    return runtime::Library(folder / "libm.so");
  }

  runtime::Library gpu_;
  runtime::Library cpu_;
};

}  // namespace kiln
