#include "runtime/training/trainer.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "runtime/error.h"
#include "runtime/text.h"
#include "runtime/training/batch_stream.h"
#include "runtime/training/pooled_means.h"

namespace kiln::runtime {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kSaveInterval = std::chrono::minutes(1);

int64_t countInfinities(const Tensor& tensor) {
  return visitDType(tensor.dtype(), [&]<class T>(T) {
    return std::ranges::count_if(tensor.elements<T>(),
                                 [](NumberOf<T> element) { return std::isinf(element); });
  });
}

class Trainer {
 public:
  Trainer(Instance& instance, Dataset& data, Dataset* validation, const TrainingOptions& options,
          TrainingObserver& observer)
      : instance_(instance), data_(data), validation_(validation), options_(options), observer_(observer) {}

  TrainingOutcome run() {
    if (options_.resume && access(options_.savePath.c_str(), F_OK) == 0) resume();
    if (options_.monitor) progress_.standing.criterion = options_.monitor->criterion();
    if (!options_.logPath.empty()) {
      log_.emplace(options_.logPath, data_.entry(), validation_ ? &validation_->entry() : nullptr,
                   progress_.logBytes);
    }
    if (!options_.savePath.empty() || !options_.bestPath.empty()) {
      for (const kiln_state& state : statesOf(instance_.descriptor()))
        infinitiesAtStart_.push_back(canSpoil(state) ? countInfinities(instance_.readState(state)) : 0);
    }
    if (isValidationDue()) validate();  // If the run stopped because that failed.
    if (isBestUnsaved_) save();
    BatchStream& stream =
        trainingStream_.emplace(instance_, data_, progress_.epoch, progress_.batch, options_.epochs);
    while (!limitReached() && !observer_.wantsToStop()) {
      try {
        advance(stream);
      } catch (const Exception& error) {
        throw Error(error.fault(), "{}{}", error.what(), saveAfterFailure());
      } catch (const std::bad_alloc&) {
        throw Error(Fault::Memory, "out of memory after {} steps{}", progress_.step, saveAfterFailure());
      }
      if (isBestUnsaved_ || isSaveDue()) save();
    }
    save();
    const StopReason reason = limitReached().value_or(StopReason::Interrupted);
    if (reason != StopReason::Interrupted) validateAtEnd();
    return {progress_, reason};
  }

 private:
  struct Outcome {
    std::vector<NamedTensor> metrics;
    std::vector<NamedTensor> results;
    int64_t examples;
  };

  std::optional<StopReason> limitReached() const {
    if (options_.patience && progress_.standing.staleValidations >= std::max<int64_t>(*options_.patience, 1))
      return StopReason::Patience;
    if (progress_.step >= options_.steps) return StopReason::Steps;
    if (progress_.epoch >= options_.epochs) return StopReason::Epochs;
    return std::nullopt;
  }

  std::string recipe() const {
    std::vector<std::string> frozen;
    for (const kiln_state& state : statesOf(instance_.descriptor()))
      if (isFrozen(instance_.descriptor(), state)) frozen.emplace_back(state.name);
    return fmt::format("`{}` on {}{}", data_.entry().name, data_.recipe(),
                       frozen.empty() ? "" : ", with --freeze for " + listNames(frozen));
  }

  void resume() {
    const Archive save = openArchive(options_.savePath);
    progress_ = readProgress(save, recipe());
    if (progress_.batch >= data_.batchCount())
      throw badInput(save.name, "damaged: its position is past the data");
    if (const std::string& saved = progress_.standing.criterion;
        options_.monitor && !saved.empty() && saved != options_.monitor->criterion()) {
      throw badInput(save.name,
                     "its run looked for {}, but this one for {}; --weights starts a new run from it", saved,
                     options_.monitor->criterion());
    }
    loadWeights(instance_, matchWeights(instance_.descriptor(), save, WeightMatch::Resumed));
    savedStep_ = progress_.step;
    if (!options_.bestPath.empty()) resumeBest();
    observer_.resumed(progress_);
  }

  /// Makes the best score and the best file agree.
  void resumeBest() {
    Standing kept;
    if (access(options_.bestPath.c_str(), F_OK) == 0) kept = readStanding(openArchive(options_.bestPath));
    if (kept.criterion != progress_.standing.criterion) kept = {};
    std::optional<Score>& best = progress_.standing.best;
    if (best && best->step == progress_.step) {
      isBestUnsaved_ = kept.best != best;  // As when the run was killed between its two files.
    } else {
      best = kept.best;  // If the best weights were not kept, it is the file that later ones must beat.
    }
  }

  /// One step, with the validation that follows it. Saves come only between these, so resuming repeats
  /// neither. Wherever else than at the loss it fails, the progress agrees with the weights.
  void advance(BatchStream& stream) {
    BatchStream::Item item = stream.next();
    const std::optional<Outcome> outcome = call(data_.entry(), item, stream);
    const int64_t epoch = progress_.epoch + 1;
    ++progress_.batch;
    if (outcome) {
      record(*outcome, item.name);
    } else {
      ++progress_.skipped;
    }
    if (progress_.batch == data_.batchCount()) finishEpoch();
    if (outcome && log_) log_->addStep(progress_.step, epoch, outcome->metrics);
    if (isValidationDue()) validate();
  }

  /// Gives nothing for an example that is passed over. A failed call has changed no state.
  std::optional<Outcome> call(const kiln_entry& entry, BatchStream::Item& item, BatchStream& stream) {
    try {
      Batch batch = item.take();
      const Call call = run(entry, batch, stream);
      return Outcome{metricsOf(call), call.results(), batch.examples};
    } catch (const Error& error) {
      if (error.fault() != Fault::Memory || !options_.skipOversize) {
        throw Error(error.fault(), "{}\nnote: this was `{}` on {}, after {} steps", error.what(), entry.name,
                    item.name, progress_.step);
      }
      observer_.skipped(item.name, error.what());
      return std::nullopt;
    }
  }

  /// What is uploaded ahead must never be why a batch does not fit, so a second try has the GPUs to itself.
  Call run(const kiln_entry& entry, Batch& batch, BatchStream& stream) {
    const auto runOn = [&](Inputs inputs) {
      Call call = instance_.prepare(entry, std::move(inputs));
      instance_.run(call);
      return call;
    };
    try {
      return runOn(batch.uploaded.value_or(batch.inputs));
    } catch (const Error& error) {
      if (error.fault() != Fault::Memory || !takesDeviceMemory(instance_.descriptor())) throw;
    }
    batch.uploaded.reset();
    stream.releaseDeviceMemory();
    if (trainingStream_) trainingStream_->releaseDeviceMemory();
    return runOn(std::move(batch.inputs));
  }

  void record(const Outcome& outcome, const std::string& batchName) {
    ++progress_.step;
    if (const double loss = loss_ ? outcome.metrics[*loss_].tensor.toDouble(0) : 0; !std::isfinite(loss)) {
      hasDiverged_ = true;
      if (log_) log_->addStep(progress_.step, progress_.epoch + 1, outcome.metrics);
      throw Error(Fault::Input, "`{}` became {} at step {}, on {}{}", outcome.metrics[*loss_].name,
                  std::isnan(loss) ? "NaN" : "infinite", progress_.step, batchName, lastSave());
    }
    progress_.epochMeans.add(outcome.metrics, outcome.examples);
    observer_.stepped(progress_);
  }

  void finishEpoch() {
    progress_.batch = 0;
    ++progress_.epoch;
    if (progress_.epochMeans.examples == 0)
      throw Error(Fault::Memory, "no example fits in memory: all were skipped");
    if (data_.kind() != Dataset::Kind::Whole) observer_.finishedEpoch(progress_);
    progress_.epochMeans = {};
  }

  bool isValidationDue() const {
    if (options_.validateEvery > 0) return progress_.step % options_.validateEvery == 0;
    return progress_.batch == 0 &&
           (data_.kind() != Dataset::Kind::Whole || options_.monitor || options_.feedback);
  }

  bool lacksValidation() const { return validation_ && progress_.validatedStep != progress_.step; }

  void validate() {
    if (!lacksValidation()) return;
    const Means means = measure();
    if (options_.feedback) options_.feedback->send(instance_, means);
    if (const std::optional<Monitor>& monitor = options_.monitor) {
      updateBest(*monitor, means);
      monitor->updateStaleness(progress_.standing, scoreOf(*monitor, means));
    }
    report(means);
  }

  /// A longer run would not validate here. So this may find the best weights, but leaves no other trace in
  /// the save, from which the run may yet go on.
  void validateAtEnd() {
    if (!lacksValidation()) return;
    const Means means = measure();
    if (const std::optional<Monitor>& monitor = options_.monitor) updateBest(*monitor, means);
    if (isBestUnsaved_) save();
    report(means);
  }

  Means measure() {
    // Whatever the entry updates, the random stream included, is put back: validating never changes a run.
    weightsToRestore_ = copyUpdatedState(instance_);
    PooledMeans pooled;
    BatchStream stream(instance_, *validation_, 0, 0, 1);
    for (int64_t index = 0; index < validation_->batchCount(); ++index) {
      BatchStream::Item item = stream.next();
      if (const auto outcome = call(validation_->entry(), item, stream))
        pooled.add(outcome->results, outcome->examples);
    }
    restoreWeights();
    Means means = pooled.means();
    if (means.examples == 0 && (options_.monitor || options_.feedback))
      throw Error(Fault::Memory, "no example of the validation fits in memory: all were skipped");
    return means;
  }

  int64_t validatedEpoch() const { return progress_.epoch + (progress_.batch > 0); }

  Score scoreOf(const Monitor& monitor, const Means& means) const {
    return {progress_.step, validatedEpoch(), monitor.valueIn(means)};
  }

  void updateBest(const Monitor& monitor, const Means& means) {
    if (monitor.updateBest(progress_.standing, scoreOf(monitor, means)) && !options_.bestPath.empty())
      isBestUnsaved_ = true;
  }

  void report(const Means& means) {
    progress_.validatedStep = progress_.step;
    if (log_) log_->addValidation(progress_.step, validatedEpoch(), means);
    observer_.validated(progress_, means);
  }

  void restoreWeights() {
    assignWeights(instance_, weightsToRestore_);
    weightsToRestore_.clear();
  }

  bool isSaveDue() const {
    if (options_.saveEvery == 0) return Clock::now() - savedAt_ >= kSaveInterval;
    return progress_.step % options_.saveEvery == 0 && progress_.step != savedStep_.value_or(0);
  }

  /// The best file comes second, since resuming can make it from the other.
  void save() {
    const bool savesBest = std::exchange(isBestUnsaved_, false);
    if (options_.savePath.empty() && !savesBest) return;
    requireSound();
    if (log_) progress_.logBytes = log_->length();
    const auto writeTo = [&](const std::string& path) {
      AtomicFile file(path);
      saveWeights(file, instance_, options_.saveScope, toMetadata(progress_, recipe()));
      file.commit();
    };
    if (!options_.savePath.empty()) {
      writeTo(options_.savePath);
      savedStep_ = progress_.step;
      savedAt_ = Clock::now();
    }
    if (savesBest) writeTo(options_.bestPath);
  }

  bool canSpoil(const kiln_state& state) const {
    return isLearned(state) && isUpdated(instance_.descriptor(), state);
  }

  /// A step can have a good loss and still spoil the weights, which only the next loss would show. An
  /// infinity that the run began with, as in a mask, is no fault.
  void requireSound() {
    for (size_t i = 0; i < infinitiesAtStart_.size(); ++i) {
      const kiln_state& state = instance_.descriptor().states[i];
      if (!canSpoil(state)) continue;
      const Tensor value = instance_.readState(state);
      const bool hasNan = firstNan(value).has_value();
      if (hasNan || countInfinities(value) > infinitiesAtStart_[i]) {
        throw Error(Fault::Input, "`{}` became {} by step {}{}", state.name, hasNan ? "NaN" : "infinite",
                    progress_.step, lastSave());
      }
    }
  }

  /// Saves the steps before a failure, and gives a note on that for the failure's message.
  std::string saveAfterFailure() try {
    if (options_.savePath.empty() || hasDiverged_ || progress_.step == 0) return "";
    if (progress_.step != savedStep_) {
      instance_.releaseWorkspace();  // Memory may be what is short.
      restoreWeights();
      save();
    }
    return fmt::format("\nnote: {} holds the run up to step {}{}", options_.savePath, progress_.step,
                       options_.saveScope == SaveScope::Everything ? "; add --resume to go on from it" : "");
  } catch (const std::exception& error) {
    return fmt::format("\nnote: the steps before it could not be saved: {}", error.what());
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
  std::optional<BatchStream> trainingStream_;
  std::optional<MetricsLog> log_;
  std::vector<int64_t> infinitiesAtStart_;     // In each of the model's tensors.
  std::vector<NamedTensor> weightsToRestore_;  // During a validation, and after one that failed.
  bool hasDiverged_ = false;
  bool isBestUnsaved_ = false;
  std::optional<int64_t> savedStep_;
  Clock::time_point savedAt_ = Clock::now();
};

}  // namespace

TrainingOutcome train(Instance& instance, Dataset& data, Dataset* validation, const TrainingOptions& options,
                      TrainingObserver& observer) {
  return Trainer(instance, data, validation, options, observer).run();
}

}  // namespace kiln::runtime
