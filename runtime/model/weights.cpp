#include "runtime/model/weights.h"

#include <algorithm>
#include <set>

#include "runtime/error.h"
#include "runtime/files/csv_records.h"
#include "runtime/files/safetensors.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

/// In a save's metadata: the names of the model's own state, one to a line.
constexpr const char* kOwnStateKey = "kiln.state";

using Names = std::vector<std::string>;
using NameSet = std::set<std::string, std::less<>>;

NameSet tensorNames(const kiln_descriptor& model) {
  const Names names = namesOf(statesOf(model));
  return {names.begin(), names.end()};
}

/// The random stream, or an optimizer's state, which is named `PARAM.OPTIMIZER.STATE`.
bool isTrainingState(std::string_view name, const NameSet& tensors) {
  const std::string_view optimizer = name.substr(0, name.rfind('.'));
  const size_t dot = optimizer.rfind('.');
  return name == kRandomStream ||
         (dot != std::string_view::npos && tensors.contains(optimizer.substr(0, dot)));
}

/// What a model declares as `state` and does not learn, such as a count of steps.
Names ownStateOf(const kiln_descriptor& model) {
  const NameSet tensors = tensorNames(model);
  Names names;
  for (const kiln_state& state : statesOf(model)) {
    if (!isLearned(state) && !isTrainingState(state.name, tensors)) names.emplace_back(state.name);
  }
  return names;
}

Names unknownKeys(const kiln_descriptor& model, const Archive& archive) {
  const NameSet tensors = tensorNames(model);
  Names keys = archive.keys();
  std::erase_if(keys, [&](const std::string& key) { return tensors.contains(key); });
  return keys;
}

/// The unknown keys, less those that a model which only predicts has no use for.
Names unexplainedKeys(const kiln_descriptor& model, const Archive& archive) {
  // If the archive also lacks some state, its spare state may be that under another name.
  const bool isAllGiven = std::ranges::all_of(
      ownStateOf(model), [&](const std::string& name) { return archive.members.contains(name); });
  const auto listed = archive.metadata.find(kOwnStateKey);
  const Names spare =
      isAllGiven && listed != archive.metadata.end() ? splitCells(listed->second, '\n') : Names();
  const NameSet tensors = tensorNames(model);
  Names keys = unknownKeys(model, archive);
  std::erase_if(keys, [&](const std::string& key) {
    return isTrainingState(key, tensors) || std::ranges::count(spare, key) > 0;
  });
  return keys;
}

void requireAllKeys(const kiln_descriptor& model, const Archive& archive, WeightMatch match) {
  Names params;
  Names statistics;
  for (const kiln_state& state : statesOf(model)) {
    if (isLearned(state) && !archive.members.contains(state.name))
      (state.trainable ? params : statistics).emplace_back(state.name);
  }
  const bool isResumed = match == WeightMatch::Resumed;
  const Names unknown = isResumed ? unknownKeys(model, archive) : unexplainedKeys(model, archive);

  Names faults;
  if (!params.empty()) faults.push_back("it lacks the params " + listNames(params));
  if (!statistics.empty()) faults.push_back("it lacks the statistics " + listNames(statistics));
  if (!unknown.empty()) faults.push_back("the model has nothing named " + listNames(unknown));
  if (faults.empty()) return;
  throw badInput(
      archive.name, "{}; {}", join(faults, ", and "),
      isResumed ? "--weights starts a new run from it" : "--partial-weights loads only what matches");
}

/// Any two models that draw random numbers share the stream, so that is no match.
void requireSomeKey(const kiln_descriptor& model, const Archive& archive) {
  const Names names = namesOf(statesOf(model));
  const auto matches = [&](const std::string& name) {
    return name != kRandomStream && archive.members.contains(name);
  };
  if (std::ranges::any_of(names, matches)) return;
  throw badInput(archive.name, "nothing in it matches the model: it holds {}, and the model has {}",
                 listNames(archive.keys()), listNames(names));
}

}  // namespace

bool isLearned(const kiln_state& state) {
  const std::string_view name = state.name;
  const std::string_view member = name.substr(name.rfind('.') + 1);
  return state.trainable || member == "running_mean" || member == "running_var";
}

void requireShape(const kiln_state& state, const Shape& given, std::string_view origin) {
  const Shape wanted(state.shape, state.shape + state.rank);
  if (given == wanted) return;
  const bool reversed = given == Shape(wanted.rbegin(), wanted.rend());
  throw badInput(origin, "its shape is {}, but the model's is {}{}", formatShape(given), formatShape(wanted),
                 reversed ? "; is it transposed?" : "");
}

std::vector<NamedTensor> readWeights(const kiln_descriptor& model, const Archive& archive,
                                     WeightMatch match) {
  match == WeightMatch::Partial ? requireSomeKey(model, archive) : requireAllKeys(model, archive, match);
  std::vector<NamedTensor> weights;
  for (const kiln_state& state : statesOf(model)) {
    if (!archive.members.contains(state.name)) continue;
    const StoredArray array = archive.open(state.name);
    requireShape(state, array.shape(), array.name());
    weights.push_back({state.name, array.read(toDType(state.dtype))});
  }
  return weights;
}

void dropRandomStream(std::vector<NamedTensor>& weights) {
  std::erase_if(weights, [](const NamedTensor& each) { return each.name == kRandomStream; });
}

std::string describeMatch(const kiln_descriptor& model, const Archive& archive) {
  Names loaded;
  Names lacking;
  for (const kiln_state& state : statesOf(model)) {
    if (std::string_view(state.name) != kRandomStream)
      (archive.members.contains(state.name) ? loaded : lacking).emplace_back(state.name);
  }
  std::string text = fmt::format("{}: loaded {} of {} tensors: {}", archive.name, loaded.size(),
                                 loaded.size() + lacking.size(), listNames(loaded));
  if (!lacking.empty()) text += "; left as initialised: " + listNames(lacking);
  if (const Names unknown = unknownKeys(model, archive); !unknown.empty())
    text += "; not used: " + listNames(unknown);
  return text;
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

void writeWeights(AtomicFile& file, const kiln_descriptor& model, std::span<const NamedTensor> weights,
                  Metadata metadata) {
  if (const Names own = ownStateOf(model); !own.empty()) metadata[kOwnStateKey] = join(own, "\n");
  writeSafetensors(file, weights, std::move(metadata));
}

void checkWeightsPath(const std::string& path) {
  for (const char* extension : {".npz", ".npy", ".csv", ".tsv", ".kiln", ".onnx", ".so"}) {
    if (path.ends_with(extension)) throw Error(Fault::Usage, "{}: weights are saved as .safetensors", path);
  }
}

}  // namespace kiln::runtime
