#pragma once

#include "runtime/files/atomic_file.h"
#include "runtime/files/stored_array.h"
#include "runtime/model/instance.h"

namespace kiln::runtime {

/// The state that holds an instance's seed, and the count of the calls that drew random numbers.
inline constexpr const char* kRandomStream = "kiln.random";

/// How closely a file's keys must match a model's.
enum class WeightMatch {
  Resumed,   ///< As Complete, but the model must have a use for every key.
  Complete,  ///< All that is learned, and no unknown key but the state of a model that trains.
  Partial,   ///< Takes the keys that the model knows, of which there must be one.
};

/// Whether training finds its value: a param, or the statistics of a batch normalisation.
bool isLearned(const kiln_state& state);

void requireShape(const kiln_state& state, const Shape& given, std::string_view origin);

/// The archive's values for a model's params and state, each with its shape checked and in its own dtype.
std::vector<NamedTensor> readWeights(const kiln_descriptor& model, const Archive& archive, WeightMatch match);

/// Leaves the random stream to the seed.
void dropRandomStream(std::vector<NamedTensor>& weights);

/// Says which tensors the archive gives the model, which it does not, and which keys go unused.
std::string describeMatch(const kiln_descriptor& model, const Archive& archive);

/// A copy of all params and state.
std::vector<NamedTensor> copyWeights(Instance& instance);

void assignWeights(Instance& instance, std::span<const NamedTensor> weights);

/// Writes what `copyWeights` gave as safetensors, and records which of it is the model's own state.
void writeWeights(AtomicFile& file, const kiln_descriptor& model, std::span<const NamedTensor> weights,
                  Metadata metadata = {});

/// Throws if the extension of `path` promises another format than the one that weights are saved in.
void checkWeightsPath(const std::string& path);

}  // namespace kiln::runtime
