#pragma once

#include <set>

#include "runtime/training/trainer.h"
#include "tools/kiln/command_line.h"
#include "tools/kiln/stopwatch.h"

namespace kiln::cli {

/// Shows a run on standard error, as a bar on a terminal and as plain lines elsewhere, and listens for
/// Ctrl-C.
class TrainingDisplay final : public TrainingObserver {
 public:
  TrainingDisplay(const Dataset& data, const Dataset* validation, const TrainingOptions& options);
  ~TrainingDisplay() override;

  void resumed(const Progress& progress) override;
  void stepped(const Progress& progress) override;
  void finishedEpoch(const Progress& progress) override;
  void validated(const Progress& progress, const Means& means) override;
  void skipped(const std::string& example, const std::string& reason) override;
  bool wantsToStop() override;

  /// Prints how the run ended to standard output.
  void report(const TrainingOutcome& outcome, bool asJson);

 private:
  double fractionDone(const Progress& progress) const;
  void showStatus(const Progress& progress);
  void showLine(const std::string& line);
  void eraseBar();

  const Dataset& data_;
  const TrainingOptions& options_;
  std::vector<std::string> names_;
  std::vector<std::string> validationNames_;
  bool onTerminal_;
  bool barShown_ = false;
  Stopwatch watch_;
  double shownAt_ = 0;
  Progress start_;
  std::vector<double> latest_;  // The means of the epoch so far.
  std::vector<double> validation_;
  std::set<std::string> skipped_;
};

}  // namespace kiln::cli
