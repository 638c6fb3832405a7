#include "runtime/training/pooled_means.h"

#include <algorithm>
#include <cmath>

#include "runtime/training/tally.h"

namespace kiln::runtime {
namespace {

/// Each term of a metric, followed by its weight.
std::vector<double> weightedTerms(const NamedTensor& metric, std::span<const NamedTensor> results,
                                  int64_t examples) {
  const auto tally = std::ranges::find(results, std::string(kTallyPrefix) + metric.name, &NamedTensor::name);
  if (tally == results.end()) return {metric.tensor.toDouble(0), static_cast<double>(examples)};
  const std::span<const double> cells = tally->tensor.as<double>();
  std::vector<double> terms(cells.begin(), cells.end());
  terms.back() = static_cast<double>(examples);
  return terms;
}

}  // namespace

void PooledMeans::add(std::span<const NamedTensor> results, int64_t examples) {
  examples_ += examples;
  size_t metric = 0;
  for (const NamedTensor& result : results) {
    if (!result.tensor.shape().empty()) continue;
    const std::vector<double> given = weightedTerms(result, results, examples);
    if (metric == metrics_.size()) metrics_.emplace_back(given.size() / 2);
    for (size_t i = 0; Term & term : metrics_[metric++]) {
      const double value = given[i++];
      const double weight = given[i++];
      if (weight == 0 && std::isnan(value)) continue;  // The mean of nothing.
      term.sum += value * weight;
      term.weight += weight;
    }
  }
}

Means PooledMeans::means() const {
  Means means{.examples = examples_};
  for (const std::vector<Term>& terms : metrics_) {
    double& sum = means.sums.emplace_back();
    for (const Term& term : terms) sum += term.sum * (static_cast<double>(examples_) / term.weight);
  }
  return means;
}

}  // namespace kiln::runtime
