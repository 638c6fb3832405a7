#pragma once

#include "runtime/json.h"
#include "tools/kiln/model.h"

// Each check calls a build of its own, so the call that gives the results is the same with or without it.

namespace kiln::cli {

/// Throws at the first NaN or infinity that the call would make, with notes on those that it was given.
void checkNans(const CommandLine& line, const kiln_entry& entry, const Inputs& inputs);
/// Throws if a NaN came through to a result, though no operation met it.
void checkResultsForNans(const kiln_entry& entry, const Inputs& inputs, const Call& call, Instance& instance);

/// Each derivative that a call takes, beside its finite difference.
class GradientComparison {
 public:
  GradientComparison(const CommandLine& line, const kiln_entry& entry, const Inputs& inputs);

  /// What disagrees, as a diagnostic; or "".
  std::string fault() const;
  void print() const;
  Json toJson() const;

 private:
  struct Row {
    checks::CheckedGradient gradient;
    bool wasReached;
    int64_t element;
    double derivative;
    double difference;
    double error;

    bool agrees() const { return error <= checks::kGradientTolerance; }
    std::string where() const;
  };

  std::vector<Row> rows_;
};

}  // namespace kiln::cli
