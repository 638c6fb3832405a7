#pragma once

#include "tests/generator/checking/configurations.h"

namespace kiln::generator {

/// Checks programs batch by batch, and keeps count.
class Campaign {
 public:
  static constexpr uint64_t kBatchSize = 50;

  Campaign(std::span<const Configuration> configurations, bool shrinks);

  /// Checks the programs of `count` seeds as one batch, in the configurations whose turn it is. Gives a
  /// report of each fault, which is a model with comments.
  std::vector<std::string> check(uint64_t firstSeed, int count);

  /// A line for each configuration.
  std::string summary() const;

 private:
  struct Total {
    int64_t programs = 0;
    Counts counts;
  };

  std::string report(const Program& program, const Configuration& configuration, Fault fault) const;

  std::span<const Configuration> configurations_;
  bool shrinks_;
  std::map<std::string_view, Total> totals_;
};

}  // namespace kiln::generator
