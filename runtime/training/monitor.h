#pragma once

#include <optional>

#include "runtime/training/metrics.h"

namespace kiln::runtime {

/// What one validation gave for the monitored metric.
struct Score {
  int64_t step = 0;
  int64_t epoch = 0;  ///< From 1, as in the log.
  double value = 0;

  bool operator==(const Score&) const = default;
};

/// What a run remembers of its validations.
struct Standing {
  std::string criterion;  ///< Empty if no metric has been monitored.
  std::optional<Score> best;
  std::optional<Score> lastImprovement;  ///< Falls behind `best` while the gains are below the least delta.
  int64_t staleValidations = 0;          ///< Since that.
};

/// Judges validations by one metric. A value that is not finite never counts as better.
class Monitor {
 public:
  enum class Goal { Lowest, Highest };

  /// `metric` is a scalar result of the entry, with or without the log's `val_`, or "" for its loss.
  Monitor(const kiln_entry& validation, const std::string& metric, Goal goal, double minDelta);

  const std::string& metric() const { return metric_; }
  const char* goalName() const { return goal_ == Goal::Lowest ? "lowest" : "highest"; }
  /// "the lowest `loss` of `evaluate`". Scores can be compared if this is the same.
  std::string criterion() const;

  double valueIn(const Means& means) const { return means.values()[index_]; }
  /// Gives whether the score is the new best.
  bool updateBest(Standing& standing, const Score& score) const;
  void updateStaleness(Standing& standing, const Score& score) const;

 private:
  bool beats(const Score& score, const std::optional<Score>& other, double margin) const;

  const kiln_entry* validation_;
  size_t index_;
  std::string metric_;
  Goal goal_;
  double minDelta_;
};

}  // namespace kiln::runtime
