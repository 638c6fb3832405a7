#include "runtime/model/weight_matching.h"

#include <algorithm>
#include <set>

#include "runtime/error.h"
#include "runtime/files/csv_records.h"
#include "runtime/model/name_patterns.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

/// In a save's metadata: the names of the model's own state, one to a line.
constexpr const char* kOwnStateKey = "kiln.state";
constexpr const char* kParamsOnlyKey = "kiln.params_only";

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
    // PyTorch saves that count with each batch normalisation.
    return isTrainingState(key, tensors) || std::ranges::count(spare, key) > 0 ||
           key.ends_with(".num_batches_tracked");
  });
  return keys;
}

Shape shapeOf(const kiln_state& state) { return {state.shape, state.shape + state.rank}; }

bool isTransposeOf(const Shape& given, const Shape& wanted) {
  return given != wanted && given == Shape(wanted.rbegin(), wanted.rend());
}

/// Of those that can be opened.
std::map<std::string, Shape> shapesOf(const Archive& archive, const Names& keys) {
  std::map<std::string, Shape> shapes;
  for (const std::string& key : keys) {
    try {
      shapes[key] = archive.open(key).shape();
    } catch (const Error&) {
      continue;
    }
  }
  return shapes;
}

/// A line with the keys that are most like a tensor, in name and shape.
std::string describeNearest(const kiln_state& state, const std::map<std::string, Shape>& candidates) {
  constexpr size_t kMostKeys = 2;
  constexpr double kWorthOfFit = 0.5;
  const Shape wanted = shapeOf(state);
  std::multimap<double, std::string, std::greater<>> ranked;
  for (const auto& [key, shape] : candidates) {
    const bool isTransposed = isTransposeOf(shape, wanted);
    ranked.emplace(
        likeness(state.name, key) + (isTransposed || shape == wanted ? kWorthOfFit : 0),
        fmt::format("{} {}{}", quote(key), formatShape(shape), isTransposed ? " (fits if transposed)" : ""));
  }
  Names nearest;
  for (const auto& [score, text] : ranked) {
    if (nearest.size() < kMostKeys) nearest.push_back(text);
  }
  return fmt::format("\n  nearest to {} {}: {}", quote(state.name), formatShape(wanted), join(nearest));
}

/// The lines that follow a message about keys which do not match.
std::string suggestRules(const kiln_descriptor& model, const Archive& archive, const Names& unknown) {
  constexpr size_t kMostLines = 6;
  std::vector<kiln_state> lacking;
  for (const kiln_state& state : statesOf(model)) {
    if (isLearned(state) && !archive.members.contains(state.name) && lacking.size() < kMostLines)
      lacking.push_back(state);
  }
  if (lacking.empty()) return "\n  --rename 'KEY=' leaves a key out";
  // With no key to spare, the tensors may be tied to others.
  const auto candidates = shapesOf(archive, unknown.empty() ? archive.keys() : unknown);
  if (candidates.empty()) return "";
  std::string text;
  for (const kiln_state& state : lacking) text += describeNearest(state, candidates);
  return text + (unknown.empty()
                     ? "\n  if two tensors are tied, --rename 'KEY=NAME,OTHER' gives one key to both"
                     : "\n  --rename 'KEY=NAME' renames a key, and 'KEY=NAME.T' transposes it too; `*` "
                       "stands for any text");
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
  if (isResumed && archive.metadata.contains(kParamsOnlyKey)) faults.emplace_back("it holds only params");
  if (!params.empty()) faults.push_back("it lacks the params " + listNames(params));
  if (!statistics.empty()) faults.push_back("it lacks the statistics " + listNames(statistics));
  if (!unknown.empty()) faults.push_back("the model has nothing named " + listNames(unknown));
  if (faults.empty()) return;
  if (isResumed)
    throw badInput(archive.name, "{}; --weights starts a new run from it", join(faults, ", and "));
  throw badInput(archive.name, "{}; --partial-weights loads only what matches{}", join(faults, ", and "),
                 suggestRules(model, archive, unknown));
}

/// Any two models that draw random numbers share the stream, so that is no match.
void requireSomeKey(const kiln_descriptor& model, const Archive& archive) {
  const Names names = namesOf(statesOf(model));
  const auto matches = [&](const std::string& name) {
    return name != kRandomStream && archive.members.contains(name);
  };
  if (std::ranges::any_of(names, matches)) return;
  throw badInput(archive.name, "nothing in it matches the model: it holds {}, and the model has {}{}",
                 listNames(archive.keys()), listNames(names), suggestRules(model, archive, archive.keys()));
}

}  // namespace

void StoredWeight::stream(const std::function<bool(size_t, std::span<const std::byte>)>& take) const {
  const StoredArray array = open();
  const DType dtype = toDType(state->dtype);
  for (int64_t done = 0; done < array.size();) {
    const Tensor piece = array.readPiece(dtype, done);
    if (!take(done * sizeOf(dtype), piece.bytes())) return;
    done += piece.size();
  }
}

bool isLearned(const kiln_state& state) {
  const std::string_view name = state.name;
  const std::string_view member = name.substr(name.rfind('.') + 1);
  return state.trainable || member == "running_mean" || member == "running_var";
}

void requireShape(const kiln_state& state, const Shape& given, std::string_view origin) {
  const Shape wanted = shapeOf(state);
  if (given == wanted) return;
  throw badInput(origin, "its shape is {}, but the model's is {}{}", formatShape(given), formatShape(wanted),
                 isTransposeOf(given, wanted) ? "; is it transposed?" : "");
}

std::vector<StoredWeight> matchWeights(const kiln_descriptor& model, const Archive& archive,
                                       WeightMatch match) {
  match == WeightMatch::Partial ? requireSomeKey(model, archive) : requireAllKeys(model, archive, match);
  std::vector<StoredWeight> weights;
  for (const kiln_state& state : statesOf(model)) {
    if (!archive.members.contains(state.name)) continue;
    const StoredArray array = archive.open(state.name);
    if (isTransposeOf(array.shape(), shapeOf(state))) {
      throw badInput(
          array.name(),
          "its shape is {0}, but the model's is {1}; is it transposed? --rename '{2}={2}.T' makes it fit",
          formatShape(array.shape()), formatShape(shapeOf(state)), state.name);
    }
    requireShape(state, array.shape(), array.name());
    weights.push_back({&state, archive.members.at(state.name)});
  }
  return weights;
}

void dropRandomStream(std::vector<StoredWeight>& weights) {
  std::erase_if(weights,
                [](const StoredWeight& each) { return std::string_view(each.state->name) == kRandomStream; });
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

void describeSave(const kiln_descriptor& model, SaveScope scope, Metadata& metadata) {
  if (scope == SaveScope::Params) {
    metadata[kParamsOnlyKey] = "true";
  } else if (const Names own = ownStateOf(model); !own.empty()) {
    metadata[kOwnStateKey] = join(own, "\n");
  }
}

}  // namespace kiln::runtime
