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

/// Gives a tensor's bytes a piece at a time.
void streamState(Instance& instance, const kiln_state& state,
                 const std::function<void(std::span<const std::byte>)>& take) {
  if (!instance.hasStateParts()) return take(instance.readState(state).bytes());
  std::vector<std::byte> piece;
  for (size_t done = 0, bytes = state.bytes; done < bytes; done += piece.size()) {
    piece.resize(std::min(kChunkBytes, bytes - done));
    instance.readStatePart(state, done, piece);
    take(piece);
  }
}

/// The values that a load is about to replace. Large ones go to a temporary file.
class Backup {
 public:
  Backup(Instance& instance, std::span<const StoredWeight> weights) : instance_(instance), weights_(weights) {
    Spool spool("the weights that are being replaced");
    for (const StoredWeight& weight : weights)
      streamState(instance, *weight.state, [&](std::span<const std::byte> piece) { spool.append(piece); });
    bytes_ = std::move(spool).finish();
  }

  void restore() {
    uint64_t place = 0;
    for (const StoredWeight& weight : weights_) {
      for (size_t done = 0, bytes = weight.state->bytes; done < bytes; done += buffer_.size()) {
        const auto piece = std::span(buffer_).first(std::min(buffer_.size(), bytes - done));
        bytes_->read(place + done, piece);
        instance_.writeStatePart(*weight.state, done, piece);
      }
      place += weight.state->bytes;
    }
  }

 private:
  Instance& instance_;
  std::span<const StoredWeight> weights_;
  SharedBytes bytes_;
  std::vector<std::byte> buffer_ = std::vector<std::byte>(kChunkBytes);  // Memory may be what ran out.
};

}  // namespace

Archive openWeights(const std::string& path, std::span<const std::string> renames,
                    const kiln_descriptor& model) {
  return renameKeys(openCheckpoint(path), renames, model);
}

void loadWeights(Instance& instance, std::span<const StoredWeight> weights, bool undoable) {
  for (const StoredWeight& weight : weights) weight.open().checkFit(toDType(weight.state->dtype));
  if (!instance.hasStateParts()) {
    std::vector<NamedTensor> values;
    for (const auto& [state, open] : weights)
      values.push_back({state->name, open().read(toDType(state->dtype))});
    return assignWeights(instance, values);
  }
  // A shared tensor stays so unless its values change.
  std::vector<StoredWeight> changed;
  for (const StoredWeight& weight : weights) {
    if (!isUpdated(instance.descriptor(), *weight.state) && alreadyHolds(instance, weight)) continue;
    instance.writeStatePart(*weight.state, 0, {});
    changed.push_back(weight);
  }
  Backup backup(instance, std::span(changed).first(undoable ? changed.size() : 0));
  try {
    for (const StoredWeight& weight : changed) {
      weight.stream([&](size_t offset, std::span<const std::byte> piece) {
        instance.writeStatePart(*weight.state, offset, piece);
        return true;
      });
    }
  } catch (...) {
    backup.restore();
    throw;
  }
}

void saveWeights(AtomicFile& file, Instance& instance, SaveScope scope, Metadata metadata) {
  const auto write = [&](std::span<const std::byte> piece) { file.write(piece); };
  std::vector<TensorWriter> tensors;
  for (const kiln_state& state : statesOf(instance.descriptor())) {
    if (scope == SaveScope::Params && !isLearned(state)) continue;
    tensors.push_back({state.name, toDType(state.dtype), Shape(state.shape, state.shape + state.rank),
                       [&] { streamState(instance, state, write); }});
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
