#pragma once

#include "runtime/files/stored_array.h"
#include "runtime/model/signature.h"

// Which of a file's arrays go to which of a model's tensors.

namespace kiln::runtime {

/// The state that holds an instance's seed, and the count of the calls that drew random numbers.
inline constexpr const char* kRandomStream = "kiln.random";

/// How closely a file's keys must match a model's.
enum class WeightMatch {
  Resumed,   ///< As Complete, but the model must have a use for every key.
  Complete,  ///< All that is learned, and no unknown key but the state of a model that trains.
  Partial,   ///< Takes the keys that the model knows, of which there must be one.
};

enum class SaveScope {
  Everything,
  Params,  ///< With the statistics of batch normalisations, without which they could not be loaded.
};

/// A value for one of a model's tensors, which is still in its file.
struct StoredWeight {
  const kiln_state* state;
  /// Holding them all open would hold all that has to be unpacked.
  std::function<StoredArray()> open;

  /// Gives its bytes in the tensor's dtype, a piece at a time, for as long as `take` returns true.
  void stream(const std::function<bool(size_t offset, std::span<const std::byte> piece)>& take) const;
};

/// Whether training finds its value: a param, or the statistics of a batch normalisation.
bool isLearned(const kiln_state& state);

void requireShape(const kiln_state& state, const Shape& given, std::string_view origin);

/// The archive's values for a model's params and state, with their shapes checked.
std::vector<StoredWeight> matchWeights(const kiln_descriptor& model, const Archive& archive,
                                       WeightMatch match);

/// Leaves the random stream to the seed.
void dropRandomStream(std::vector<StoredWeight>& weights);

/// Says which tensors the archive gives the model, which it does not, and which keys go unused.
std::string describeMatch(const kiln_descriptor& model, const Archive& archive);

/// Adds to a save's metadata what matchWeights() needs to know of it.
void describeSave(const kiln_descriptor& model, SaveScope scope, Metadata& metadata);

}  // namespace kiln::runtime
