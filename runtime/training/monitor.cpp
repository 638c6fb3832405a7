#include "runtime/training/monitor.h"

#include <cmath>

#include "runtime/error.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

size_t findMonitored(const kiln_entry& validation, const std::string& metric) {
  if (const auto index = metric.empty() ? lossIndex(validation) : metricIndex(validation, metric))
    return *index;
  const std::vector<std::string> names = metricNames(validation);
  throw Error(Fault::Usage, "`{}` has no {} to monitor; {}", validation.name,
              metric.empty() ? "loss" : quote(metric),
              names.empty() ? "it has no scalar result" : "its scalar results are " + listNames(names));
}

}  // namespace

Monitor::Monitor(const kiln_entry& validation, const std::string& metric, Goal goal, double minDelta)
    : validation_(&validation),
      index_(findMonitored(validation, metric)),
      metric_(metricNames(validation)[index_]),
      goal_(goal),
      minDelta_(minDelta) {}

std::string Monitor::criterion() const {
  return fmt::format("the {} `{}` of `{}`", goalName(), metric_, validation_->name);
}

bool Monitor::updateBest(Standing& standing, const Score& score) const {
  if (!beats(score, standing.best, 0)) return false;
  standing.best = score;
  return true;
}

void Monitor::updateStaleness(Standing& standing, const Score& score) const {
  if (beats(score, standing.lastImprovement, minDelta_)) {
    standing.lastImprovement = score;
    standing.staleValidations = 0;
  } else {
    ++standing.staleValidations;
  }
}

bool Monitor::beats(const Score& score, const std::optional<Score>& other, double margin) const {
  if (!std::isfinite(score.value)) return false;
  if (!other) return true;
  return (goal_ == Goal::Lowest ? other->value - score.value : score.value - other->value) > margin;
}

}  // namespace kiln::runtime
