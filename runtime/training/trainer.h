#pragma once

#include "runtime/model/weights.h"
#include "runtime/training/dataset.h"
#include "runtime/training/feedback.h"
#include "runtime/training/progress.h"

namespace kiln::runtime {

struct TrainingOptions {
  int64_t epochs = INT64_MAX;  ///< The run ends at whichever of these two limits comes first.
  int64_t steps = INT64_MAX;
  bool skipOversize = false;
  int64_t validateEvery = 0;  ///< In steps. By default, after each epoch of several batches.
  std::string logPath;
  std::string savePath;
  SaveScope saveScope = SaveScope::Everything;
  int64_t saveEvery = 0;  ///< In steps. By default, once a minute.
  bool resume = false;    ///< Continues from `savePath` if that exists.

  std::optional<Monitor> monitor;   ///< The next two need one.
  std::string bestPath;             ///< Where the run is saved after each validation that is the best so far.
  std::optional<int64_t> patience;  ///< The run ends after this many validations without improvement.
  std::optional<Feedback> feedback;
};

/// Is told what happens, and can end the run.
class TrainingObserver {
 public:
  virtual ~TrainingObserver() = default;

  virtual void resumed(const Progress& progress) = 0;
  virtual void stepped(const Progress& progress) = 0;
  virtual void finishedEpoch(const Progress& progress) = 0;
  virtual void validated(const Progress& progress, const Means& means) = 0;
  virtual void skipped(const std::string& example, const std::string& reason) = 0;
  /// Is asked between steps. If it says so, the run saves and returns.
  virtual bool wantsToStop() = 0;
};

enum class StopReason { Patience, Steps, Epochs, Interrupted };

struct TrainingOutcome {
  Progress progress;
  StopReason reason;

  bool finished() const { return reason != StopReason::Interrupted; }
};

/// Calls the data set's entry on each of its batches. `validation` may be null.
/// A run whose loss or weights stop being finite leaves its last save as it was. If a step or a validation
/// fails in another way, the steps before it are saved.
TrainingOutcome train(Instance& instance, Dataset& data, Dataset* validation, const TrainingOptions& options,
                      TrainingObserver& observer);

}  // namespace kiln::runtime
