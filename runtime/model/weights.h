#pragma once

#include "runtime/files/atomic_file.h"
#include "runtime/model/instance.h"
#include "runtime/model/weight_matching.h"

// Moves weights between files and instances, a piece at a time.

namespace kiln::runtime {

/// Opens a checkpoint, and applies the rules of renameKeys().
Archive openWeights(const std::string& path, std::span<const std::string> renames,
                    const kiln_descriptor& model);

/// Nothing is changed until every value is known to fit its dtype, and all memory is at hand. If a file then
/// fails to be read, an `undoable` load puts the old values back.
void loadWeights(Instance& instance, std::span<const StoredWeight> weights, bool undoable = false);

/// Writes safetensors.
void saveWeights(AtomicFile& file, Instance& instance, SaveScope scope, Metadata metadata = {});

/// A copy of all that a call may change.
std::vector<NamedTensor> copyUpdatedState(Instance& instance);

void assignWeights(Instance& instance, std::span<const NamedTensor> weights);

/// Throws if the extension of `path` promises another format than the one that weights are saved in.
void checkWeightsPath(const std::string& path);

}  // namespace kiln::runtime
