#pragma once

#include "runtime/files/stored_array.h"
#include "runtime/training/monitor.h"

namespace kiln::runtime {

/// How far a run has come. With the weights, this is all that resuming it needs.
struct Progress {
  int64_t epoch = 0;  ///< Epochs completed.
  int64_t batch = 0;  ///< Batches of the current epoch that are done or were skipped.
  int64_t step = 0;
  int64_t skipped = 0;
  int64_t validatedStep = 0;
  int64_t logBytes = 0;
  Means epochMeans;
  Standing standing;
};

/// Progress as the metadata of a weights file. `recipe` says what the run trains, and how it makes its
/// batches.
Metadata toMetadata(const Progress& progress, const std::string& recipe);

/// Refuses a file that no run saved, or that a run with another recipe did.
Progress readProgress(const Archive& save, const std::string& recipe);

/// Is empty for a file whose run monitored nothing.
Standing readStanding(const Archive& save);

}  // namespace kiln::runtime
