#include "runtime/model/weights.h"

#include <cstring>

#include "runtime/error.h"
#include "runtime/files/checkpoint.h"
#include "runtime/files/safetensors.h"
#include "runtime/model/renaming.h"

namespace kiln::runtime {
namespace {

bool alreadyHolds(Instance& instance, const StoredWeight& weight) {
  bool isEqual = true;
  std::vector<std::byte> held;
  weight.stream([&](size_t offset, std::span<const std::byte> piece) {
    held.resize(piece.size());
    instance.readStatePart(*weight.state, offset, held);
    return isEqual = std::memcmp(held.data(), piece.data(), piece.size()) == 0;
  });
  return isEqual;
}

void writeStateTo(AtomicFile& file, Instance& instance, const kiln_state& state) {
  if (!instance.hasStateParts()) return file.write(instance.readState(state).bytes());
  std::vector<std::byte> piece;
  for (size_t done = 0, bytes = state.bytes; done < bytes; done += piece.size()) {
    piece.resize(std::min(kChunkBytes, bytes - done));
    instance.readStatePart(state, done, piece);
    file.write(piece);
  }
}

}  // namespace

Archive openWeights(const std::string& path, std::span<const std::string> renames,
                    const kiln_descriptor& model) {
  return renameKeys(openCheckpoint(path), renames, model);
}

void loadWeights(Instance& instance, std::span<const StoredWeight> weights) {
  for (const StoredWeight& weight : weights) weight.open().checkFit(toDType(weight.state->dtype));
  if (!instance.hasStateParts()) {
    for (const auto& [state, open] : weights)
      instance.writeState(state->name, open().read(toDType(state->dtype)));
    return;
  }
  // A shared tensor stays so unless its values change.
  std::vector<StoredWeight> changed;
  for (const StoredWeight& weight : weights) {
    if (!isUpdated(instance.descriptor(), *weight.state) && alreadyHolds(instance, weight)) continue;
    instance.writeStatePart(*weight.state, 0, {});
    changed.push_back(weight);
  }
  for (const StoredWeight& weight : changed) {
    weight.stream([&](size_t offset, std::span<const std::byte> piece) {
      instance.writeStatePart(*weight.state, offset, piece);
      return true;
    });
  }
}

void saveWeights(AtomicFile& file, Instance& instance, SaveScope scope, Metadata metadata) {
  std::vector<TensorWriter> tensors;
  for (const kiln_state& state : statesOf(instance.descriptor())) {
    if (scope == SaveScope::Params && !isLearned(state)) continue;
    tensors.push_back({state.name, toDType(state.dtype), Shape(state.shape, state.shape + state.rank),
                       [&] { writeStateTo(file, instance, state); }});
  }
  describeSave(instance.descriptor(), scope, metadata);
  writeSafetensors(file, std::move(tensors), std::move(metadata));
}

std::vector<NamedTensor> copyUpdatedState(Instance& instance) {
  std::vector<NamedTensor> weights;
  for (const kiln_state& state : statesOf(instance.descriptor())) {
    if (isUpdated(instance.descriptor(), state)) weights.push_back({state.name, instance.readState(state)});
  }
  return weights;
}

void assignWeights(Instance& instance, std::span<const NamedTensor> weights) {
  for (const auto& [name, value] : weights) instance.writeState(name, value);
}

void checkWeightsPath(const std::string& path) {
  for (const char* extension : {".npz", ".npy", ".csv", ".tsv", ".kiln", ".onnx", ".so"}) {
    if (path.ends_with(extension)) throw Error(Fault::Usage, "{}: weights are saved as .safetensors", path);
  }
}

}  // namespace kiln::runtime
