#include "tools/kiln/terminal/training_display.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <cstdio>

#include "runtime/text.h"
#include "tools/kiln/terminal/output.h"

namespace kiln::cli {
namespace {

constexpr double kSecondsBetweenBars = 0.1;
constexpr double kSecondsBetweenLines = 5;
constexpr size_t kBarWidth = 20;

// A signal handler has nowhere else to leave its mark.
std::atomic<bool> interrupted = false;

/// The handler lasts for one signal, so that a second Ctrl-C ends a step that takes too long.
void catchInterruptions() {
  struct sigaction action{};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

size_t terminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string formatClock(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string formatMetrics(std::span<const std::string> names, std::span<const double> values) {
  std::string text;
  for (size_t i = 0; i < values.size(); ++i) text += fmt::format("  {} {:.5g}", names[i], values[i]);
  return text;
}

Json metricsToJson(std::span<const std::string> names, std::span<const double> values) {
  Json metrics = Json::object();
  for (size_t i = 0; i < values.size(); ++i) metrics.set(names[i], values[i]);
  return metrics;
}

const char* nameOf(StopReason reason) {
  constexpr const char* kNames[] = {"patience", "steps", "epochs", "interrupted"};
  return kNames[static_cast<int>(reason)];
}

Json bestToJson(const std::optional<Monitor>& monitor, const std::optional<Score>& best) {
  if (!monitor || !best) return nullptr;
  return Json::object()
      .set("metric", monitor->metric())
      .set("value", best->value)
      .set("step", best->step)
      .set("epoch", best->epoch);
}

/// What follows a validation's metrics.
std::string formatStanding(const Progress& progress, const TrainingOptions& options) {
  const Standing& standing = progress.standing;
  std::vector<std::string> remarks;
  if (options.monitor && standing.best && standing.best->step == progress.step)
    remarks.emplace_back("best so far");
  if (options.patience && standing.staleValidations > 0)
    remarks.push_back(fmt::format("patience {} of {}", standing.staleValidations, *options.patience));
  return remarks.empty() ? "" : fmt::format("  ({})", join(remarks));
}

void printStanding(const TrainingOutcome& outcome, const Monitor& monitor, const std::string& bestPath) {
  const Standing& standing = outcome.progress.standing;
  if (outcome.reason == StopReason::Patience) {
    const std::optional<Score>& last = standing.lastImprovement;
    fmt::print("{} has not improved in {} validation{}{}\n", monitor.metric(), standing.staleValidations,
               standing.staleValidations == 1 ? "" : "s",
               last ? fmt::format(" since step {}", last->step) : "");
  }
  if (const std::optional<Score>& best = standing.best) {
    fmt::print("{} {} {:.5g} at step {}, in epoch {}{}\n", monitor.goalName(), monitor.metric(), best->value,
               best->step, best->epoch, bestPath.empty() ? "" : "; saved " + bestPath);
  } else if (!bestPath.empty()) {
    fmt::print("{} was not written: no validation has given it a finite {}\n", bestPath, monitor.metric());
  }
}

}  // namespace

TrainingDisplay::TrainingDisplay(const Dataset& data, const Dataset* validation,
                                 const TrainingOptions& options)
    : data_(data), options_(options), names_(metricNames(data.entry())), onTerminal_(isatty(STDERR_FILENO)) {
  if (validation) validationNames_ = metricNames(validation->entry());
  catchInterruptions();
}

TrainingDisplay::~TrainingDisplay() { eraseBar(); }

void TrainingDisplay::resumed(const Progress& progress) {
  start_ = progress;
  showLine(fmt::format("resuming from {} after step {}", options_.savePath, progress.step));
}

void TrainingDisplay::stepped(const Progress& progress) {
  latest_ = progress.epochMeans.values();
  const bool first = progress.step == start_.step + 1;
  if (first || watch_.seconds() - shownAt_ >= (onTerminal_ ? kSecondsBetweenBars : kSecondsBetweenLines)) {
    showStatus(progress);
  }
}

void TrainingDisplay::finishedEpoch(const Progress& progress) {
  showLine(fmt::format("epoch {}  step {}{}  {}", progress.epoch, progress.step,
                       formatMetrics(names_, progress.epochMeans.values()), formatClock(watch_.seconds())));
}

void TrainingDisplay::validated(const Progress& progress, const Means& means) {
  validation_ = means.values();
  showLine(fmt::format("validation at step {}{}{}", progress.step,
                       formatMetrics(validationNames_, validation_), formatStanding(progress, options_)));
}

void TrainingDisplay::skipped(const std::string& example, const std::string& reason) {
  if (skipped_.insert(example).second)
    showLine(fmt::format("skipped {}: {}", example, reason.substr(0, reason.find('\n'))));
}

bool TrainingDisplay::wantsToStop() { return interrupted; }

void TrainingDisplay::report(const TrainingOutcome& outcome, bool asJson) {
  eraseBar();
  const Progress& progress = outcome.progress;
  if (asJson) {
    Json::object()
        .set("finished", outcome.finished())
        .set("stop_reason", nameOf(outcome.reason))
        .set("steps", progress.step)
        .set("epochs", progress.epoch)
        .set("seconds", watch_.seconds())
        .set("metrics", metricsToJson(names_, latest_))
        .set("validation", metricsToJson(validationNames_, validation_))
        .set("best", bestToJson(options_.monitor, progress.standing.best))
        .set("skipped", progress.skipped)
        .set("skipped_examples", std::vector(skipped_.begin(), skipped_.end()))
        .print();
    return;
  }
  const char* ending = outcome.reason == StopReason::Patience ? "stopped early"
                       : outcome.finished()                   ? "finished"
                                                              : "interrupted";
  fmt::print("{} after {} steps in {}{}\n", ending, progress.step, formatSeconds(watch_.seconds()),
             formatMetrics(names_, latest_));
  if (!validation_.empty()) fmt::print("validation{}\n", formatMetrics(validationNames_, validation_));
  if (options_.monitor) printStanding(outcome, *options_.monitor, options_.bestPath);
  if (!skipped_.empty()) fmt::print("skipped {} examples that do not fit\n", skipped_.size());
  if (!options_.savePath.empty()) {
    fmt::print("saved {}{}\n", options_.savePath,
               outcome.finished() ? "" : "; add --resume to go on from it");
  }
}

double TrainingDisplay::fractionDone(const Progress& progress) const {
  const auto ratio = [](auto part, int64_t whole) {
    return static_cast<double>(part) / static_cast<double>(whole);
  };
  const double epochs = static_cast<double>(progress.epoch) + ratio(progress.batch, data_.batchCount());
  return std::max(ratio(epochs, options_.epochs), ratio(progress.step, options_.steps));
}

void TrainingDisplay::showStatus(const Progress& progress) {
  const double elapsed = watch_.seconds();
  const double done = fractionDone(progress);
  const double left = elapsed * (1 - done) / (done - fractionDone(start_));
  const double rate = static_cast<double>(progress.step - start_.step) / elapsed;
  const std::string status =
      fmt::format("{:3.0f}%  step {}{}  {:.{}f} steps/s  {} left", std::floor(100 * done), progress.step,
                  formatMetrics(names_, latest_), rate, rate < 10 ? 2 : 0, formatClock(std::min(left, 1e9)));
  if (onTerminal_) {
    const std::string filled(static_cast<size_t>(done * kBarWidth), '#');
    const std::string bar = fmt::format("[{:.<{}}] {}", filled, kBarWidth, status);
    std::fprintf(stderr, "\r%s\033[K", bar.substr(0, terminalWidth() - 1).c_str());
    barShown_ = true;
  } else {
    showLine(status);
  }
  shownAt_ = elapsed;
}

void TrainingDisplay::showLine(const std::string& line) {
  eraseBar();
  std::fprintf(stderr, "%s\n", line.c_str());
}

void TrainingDisplay::eraseBar() {
  if (std::exchange(barShown_, false)) std::fputs("\r\033[K", stderr);
}

}  // namespace kiln::cli
