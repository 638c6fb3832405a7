#include "runtime/model/weights.h"

#include <algorithm>
#include <set>

#include "runtime/error.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

void requireExactKeys(const kiln_descriptor& model, const Archive& archive) {
  std::set<std::string_view> known;
  std::vector<std::string> missing;
  for (const kiln_state& state : statesOf(model)) {
    known.insert(state.name);
    if (state.trainable && !archive.members.contains(state.name)) missing.emplace_back(state.name);
  }
  std::vector<std::string> unknown = archive.keys();
  std::erase_if(unknown, [&](const std::string& key) { return known.contains(key); });

  std::vector<std::string> faults;
  if (!missing.empty()) faults.push_back("it lacks the params " + listNames(missing));
  if (!unknown.empty()) faults.push_back("the model has nothing named " + listNames(unknown));
  if (!faults.empty()) {
    throw badInput(archive.name, "{}; --partial-weights loads only what matches", join(faults, ", and "));
  }
}

}  // namespace

void requireShape(const kiln_state& state, const Shape& given, std::string_view origin) {
  const Shape wanted(state.shape, state.shape + state.rank);
  if (given == wanted) return;
  const bool reversed = given == Shape(wanted.rbegin(), wanted.rend());
  throw badInput(origin, "its shape is {}, but the model's is {}{}", formatShape(given), formatShape(wanted),
                 reversed ? "; is it transposed?" : "");
}

std::vector<NamedTensor> readWeights(const kiln_descriptor& model, const Archive& archive,
                                     WeightMatch match) {
  if (match == WeightMatch::Exact) requireExactKeys(model, archive);
  std::vector<NamedTensor> weights;
  for (const kiln_state& state : statesOf(model)) {
    if (!archive.members.contains(state.name)) continue;
    const StoredArray array = archive.open(state.name);
    requireShape(state, array.shape(), array.name());
    weights.push_back({state.name, array.read(toDType(state.dtype))});
  }
  return weights;
}

std::vector<NamedTensor> copyWeights(Instance& instance) {
  std::vector<NamedTensor> weights;
  for (const kiln_state& state : statesOf(instance.descriptor())) {
    weights.push_back({state.name, instance.readState(state)});
  }
  return weights;
}

void assignWeights(Instance& instance, std::span<const NamedTensor> weights) {
  for (const auto& [name, value] : weights) instance.writeState(name, value);
}

void checkWeightsPath(const std::string& path) {
  for (const char* extension : {".npz", ".npy", ".csv", ".tsv"}) {
    if (path.ends_with(extension)) throw Error(Fault::Usage, "{}: weights are saved as .safetensors", path);
  }
}

}  // namespace kiln::runtime
