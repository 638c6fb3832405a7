#pragma once

#include "runtime/files/atomic_file.h"
#include "runtime/files/stored_array.h"
#include "runtime/model/instance.h"

namespace kiln::runtime {

enum class WeightMatch {
  Exact,    ///< An unknown key or a missing param is an error. Missing state is not.
  Partial,  ///< Takes the keys that the model knows.
};

void requireShape(const kiln_state& state, const Shape& given, std::string_view origin);

/// The archive's values for a model's params and state, each with its shape checked and in its own dtype.
std::vector<NamedTensor> readWeights(const kiln_descriptor& model, const Archive& archive, WeightMatch match);

/// A copy of all params and state.
std::vector<NamedTensor> copyWeights(Instance& instance);

void assignWeights(Instance& instance, std::span<const NamedTensor> weights);

/// Throws if the extension of `path` promises another format than the one that weights are saved in.
void checkWeightsPath(const std::string& path);

}  // namespace kiln::runtime
