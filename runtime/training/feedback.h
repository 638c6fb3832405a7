#pragma once

#include "runtime/model/arguments.h"
#include "runtime/training/metrics.h"

namespace kiln::runtime {

/// An entry that is told the metrics of each validation, so that the model can lower its learning rate.
class Feedback {
 public:
  /// The arguments that are not given take the metrics of their names. Throws if any other is missing.
  Feedback(Arguments given, const kiln_entry& validation);

  void send(Instance& instance, const Means& means) const;

 private:
  Inputs inputsFor(std::span<const double> metrics) const;

  Arguments given_;
  const kiln_entry* validation_;
};

}  // namespace kiln::runtime
