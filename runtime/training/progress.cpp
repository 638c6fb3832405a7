#include "runtime/training/progress.h"

#include <cmath>

#include "runtime/error.h"
#include "runtime/files/literal.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

constexpr const char* kRecipeKey = "kiln.train.recipe";
constexpr const char* kSumsKey = "kiln.train.epoch_sums";
constexpr const char* kExamplesKey = "kiln.train.epoch_examples";
constexpr std::pair<const char*, int64_t Progress::*> kCounters[] = {
    {"kiln.train.epoch", &Progress::epoch},
    {"kiln.train.batch", &Progress::batch},
    {"kiln.train.step", &Progress::step},
    {"kiln.train.skipped", &Progress::skipped},
    {"kiln.train.validated_step", &Progress::validatedStep},
    {"kiln.train.log_bytes", &Progress::logBytes}};
constexpr const char* kCriterionKey = "kiln.train.criterion";
constexpr const char* kStaleKey = "kiln.train.stale_validations";
/// Each of these is followed by `_step`, `_epoch` and `_value`.
constexpr std::pair<const char*, std::optional<Score> Standing::*> kScores[] = {
    {"kiln.train.best", &Standing::best}, {"kiln.train.improvement", &Standing::lastImprovement}};

const std::string& lookUp(const Archive& save, const std::string& key) {
  const auto found = save.metadata.find(key);
  if (found == save.metadata.end()) {
    throw badInput(save.name, "there is no training run in it to resume; --weights starts a new run from it");
  }
  return found->second;
}

Tensor readNumbers(const Archive& save, const std::string& key, DType dtype) {
  return parseLiteral(memberName(save.name, key), lookUp(save, key), dtype).read(dtype);
}

int64_t readCounter(const Archive& save, const std::string& key) {
  const Tensor counter = readNumbers(save, key, DType::I64);
  if (!counter.shape().empty() || counter.toDouble(0) < 0) {
    throw badInput(memberName(save.name, key), "damaged: it is not a count");
  }
  return counter.elements<int64_t>()[0];
}

std::optional<Score> readScore(const Archive& save, const std::string& key) {
  if (!save.metadata.contains(key + "_step")) return std::nullopt;
  const Tensor value = readNumbers(save, key + "_value", DType::F64);
  if (!value.shape().empty() || !std::isfinite(value.toDouble(0)))
    throw badInput(memberName(save.name, key + "_value"), "damaged: it is not a finite number");
  return Score{readCounter(save, key + "_step"), readCounter(save, key + "_epoch"), value.toDouble(0)};
}

void addStanding(Metadata& metadata, const Standing& standing) {
  if (standing.criterion.empty()) return;
  metadata[kCriterionKey] = standing.criterion;
  metadata[kStaleKey] = std::to_string(standing.staleValidations);
  for (const auto& [key, member] : kScores) {
    const std::optional<Score>& score = standing.*member;
    if (!score) continue;
    metadata[fmt::format("{}_step", key)] = std::to_string(score->step);
    metadata[fmt::format("{}_epoch", key)] = std::to_string(score->epoch);
    metadata[fmt::format("{}_value", key)] = formatExactly(score->value);
  }
}

}  // namespace

Metadata toMetadata(const Progress& progress, const std::string& recipe) {
  std::vector<std::string> sums;
  sums.reserve(progress.epochMeans.sums.size());
  for (const double sum : progress.epochMeans.sums) sums.push_back(formatExactly(sum));
  Metadata metadata = {{kRecipeKey, recipe},
                       {kSumsKey, "[" + join(sums) + "]"},
                       {kExamplesKey, std::to_string(progress.epochMeans.examples)}};
  for (const auto& [key, counter] : kCounters) metadata[key] = std::to_string(progress.*counter);
  addStanding(metadata, progress.standing);
  return metadata;
}

Progress readProgress(const Archive& save, const std::string& recipe) {
  if (const std::string& saved = lookUp(save, kRecipeKey); saved != recipe) {
    throw badInput(save.name, "its run was {}, but this one is {}; --weights starts a new run from it", saved,
                   recipe);
  }
  Progress progress;
  for (const auto& [key, counter] : kCounters) progress.*counter = readCounter(save, key);
  progress.epochMeans.examples = readCounter(save, kExamplesKey);
  const Tensor sums = readNumbers(save, kSumsKey, DType::F64);
  progress.epochMeans.sums.assign(sums.elements<double>().begin(), sums.elements<double>().end());
  progress.standing = readStanding(save);
  return progress;
}

Standing readStanding(const Archive& save) {
  if (!save.metadata.contains(kCriterionKey)) return {};
  Standing standing{.criterion = lookUp(save, kCriterionKey),
                    .staleValidations = readCounter(save, kStaleKey)};
  for (const auto& [key, member] : kScores) standing.*member = readScore(save, key);
  return standing;
}

}  // namespace kiln::runtime
