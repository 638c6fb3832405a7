#include "runtime/training/trainer.h"

#include <unistd.h>

#include <chrono>

#include "runtime/error.h"
#include "runtime/files/safetensors.h"
#include "runtime/model/weights.h"
#include "runtime/training/batch_stream.h"

namespace kiln::runtime {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kSaveInterval = std::chrono::minutes(1);

class Trainer {
 public:
  Trainer(Instance& instance, Dataset& data, Dataset* validation, const TrainingOptions& options,
          TrainingObserver& observer)
      : instance_(instance), data_(data), validation_(validation), options_(options), observer_(observer) {}

  TrainingOutcome run() {
    if (options_.resume && access(options_.savePath.c_str(), F_OK) == 0) resume();
    if (!options_.logPath.empty()) {
      log_.emplace(options_.logPath, data_.entry(), validation_ ? &validation_->entry() : nullptr,
                   progress_.logBytes);
    }
    BatchStream stream(data_, progress_.epoch, progress_.batch, options_.epochs);
    while (!isFinished() && !observer_.wantsToStop()) {
      advance(stream.next());
      if (isSaveDue()) save();
    }
    save();
    if (isFinished()) validate();
    return {progress_, isFinished()};
  }

 private:
  struct Outcome {
    std::vector<NamedTensor> metrics;
    int64_t examples;
  };

  bool isFinished() const { return progress_.epoch >= options_.epochs || progress_.step >= options_.steps; }

  std::string recipe() const { return fmt::format("`{}` on {}", data_.entry().name, data_.recipe()); }

  void resume() {
    const Archive save = openArchive(options_.savePath);
    progress_ = readProgress(save, recipe());
    if (progress_.batch >= data_.batchCount())
      throw badInput(save.name, "damaged: its position is past the data");
    assignWeights(instance_, readWeights(instance_.descriptor(), save, WeightMatch::Exact));
    savedStep_ = progress_.step;
    observer_.resumed(progress_);
  }

  /// One step, with the validation that follows it. Saves come only between these, so resuming repeats
  /// neither.
  void advance(BatchStream::Item item) {
    const std::optional<Outcome> outcome = call(data_.entry(), item);
    ++progress_.batch;
    if (outcome) {
      record(*outcome, item.name);
    } else {
      ++progress_.skipped;
    }
    if (progress_.batch == data_.batchCount()) finishEpoch();
    if (options_.validateEvery > 0 && progress_.step % options_.validateEvery == 0) validate();
  }

  /// Gives nothing for an example that is passed over. A failed call has changed no state.
  std::optional<Outcome> call(const kiln_entry& entry, BatchStream::Item& item) {
    try {
      Batch batch = item.take();
      Call call = instance_.prepare(entry, std::move(batch.inputs));
      instance_.run(call);
      return Outcome{metricsOf(call), batch.examples};
    } catch (const Error& error) {
      if (error.fault() != Fault::Memory || !options_.skipOversize) {
        throw Error(error.fault(), "{}\nnote: this was `{}` on {}, after {} steps", error.what(), entry.name,
                    item.name, progress_.step);
      }
      observer_.skipped(item.name, error.what());
      return std::nullopt;
    }
  }

  void record(const Outcome& outcome, const std::string& batchName) {
    ++progress_.step;
    if (log_) log_->addStep(progress_.step, progress_.epoch + 1, outcome.metrics);
    if (loss_ && firstNan(outcome.metrics[*loss_].tensor)) {
      throw Error(Fault::Input, "`{}` became NaN at step {}, on {}{}", outcome.metrics[*loss_].name,
                  progress_.step, batchName, lastSave());
    }
    progress_.epochMeans.add(outcome.metrics, outcome.examples);
    observer_.stepped(progress_);
  }

  void finishEpoch() {
    if (progress_.epochMeans.examples == 0)
      throw Error(Fault::Memory, "no example fits in memory: all were skipped");
    progress_.batch = 0;
    ++progress_.epoch;
    if (data_.kind() != Dataset::Kind::Whole) {
      observer_.finishedEpoch(progress_);
      if (options_.validateEvery == 0) validate();
    }
    progress_.epochMeans = {};
  }

  void validate() {
    if (!validation_ || progress_.validatedStep == progress_.step) return;
    // Whatever the entry updates, the random stream included, is put back: validating never changes a run.
    const std::vector<NamedTensor> weights = copyWeights(instance_);
    Means means;
    BatchStream stream(*validation_, 0, 0, 1);
    for (int64_t index = 0; index < validation_->batchCount(); ++index) {
      BatchStream::Item item = stream.next();
      if (const auto outcome = call(validation_->entry(), item))
        means.add(outcome->metrics, outcome->examples);
    }
    assignWeights(instance_, weights);
    progress_.validatedStep = progress_.step;
    if (log_) log_->addValidation(progress_.step, progress_.epoch + (progress_.batch > 0), means);
    observer_.validated(progress_, means);
  }

  bool isSaveDue() const {
    if (options_.saveEvery == 0) return Clock::now() - savedAt_ >= kSaveInterval;
    return progress_.step % options_.saveEvery == 0 && progress_.step != savedStep_.value_or(0);
  }

  void save() {
    if (options_.savePath.empty()) return;
    const std::vector<NamedTensor> weights = copyWeights(instance_);
    // A step can have a good loss and still spoil the params, which only the next loss would show.
    for (size_t i = 0; i < weights.size(); ++i) {
      if (instance_.descriptor().states[i].trainable && firstNan(weights[i].tensor)) {
        throw Error(Fault::Input, "`{}` became NaN by step {}{}", weights[i].name, progress_.step,
                    lastSave());
      }
    }
    if (log_) progress_.logBytes = log_->length();
    AtomicFile file(options_.savePath);
    writeSafetensors(file, weights, toMetadata(progress_, recipe()));
    file.commit();
    savedStep_ = progress_.step;
    savedAt_ = Clock::now();
  }

  std::string lastSave() const {
    return savedStep_ ? fmt::format("; {} keeps the weights of step {}", options_.savePath, *savedStep_) : "";
  }

  Instance& instance_;
  Dataset& data_;
  Dataset* validation_;
  const TrainingOptions& options_;
  TrainingObserver& observer_;
  std::optional<size_t> loss_ = lossIndex(data_.entry());
  Progress progress_;
  std::optional<MetricsLog> log_;
  std::optional<int64_t> savedStep_;
  Clock::time_point savedAt_ = Clock::now();
};

}  // namespace

TrainingOutcome train(Instance& instance, Dataset& data, Dataset* validation, const TrainingOptions& options,
                      TrainingObserver& observer) {
  return Trainer(instance, data, validation, options, observer).run();
}

}  // namespace kiln::runtime
