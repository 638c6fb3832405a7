#include <algorithm>

#include "runtime/files/literal.h"
#include "runtime/text.h"
#include "tools/kiln/call_line.h"
#include "tools/kiln/commands/commands.h"
#include "tools/kiln/overwriting.h"
#include "tools/kiln/terminal/training_display.h"

namespace kiln::cli {
namespace {

/// What shells report for Ctrl-C.
constexpr int kInterruptedStatus = 130;

/// Pairs of an option and another that it makes no sense without.
constexpr std::pair<const char*, const char*> kDependencies[] = {
    {"resume", "save-weights"},     {"save-every", "save-weights"},   {"validate-on", "validate"},
    {"validate-every", "validate"}, {"after-validation", "validate"}, {"save-best", "validate"},
    {"patience", "validate"},       {"lowest", "validate"},           {"highest", "validate"},
    {"min-delta", "patience"}};

TrainingOptions readOptions(const CommandLine& line) {
  for (const auto& [option, needed] : kDependencies) {
    if (line.has(option) && !line.has(needed)) throw Error(Fault::Usage, "--{} needs --{}", option, needed);
  }
  if (line.has("lowest") && line.has("highest"))
    throw Error(Fault::Usage, "--lowest and --highest cannot both be given: a run monitors one metric");
  refuseOverwriting(line, {"save-weights", "save-best", "log"}, {});
  return {.epochs = line.integer("epochs", 1).value_or(line.has("steps") ? INT64_MAX : 1),
          .steps = line.integer("steps", 1).value_or(INT64_MAX),
          .skipOversize = line.has("skip-oversize"),
          .validateEvery = line.integer("validate-every", 1).value_or(0),
          .logPath = line.text("log"),
          .savePath = savePath(line),
          .saveScope = saveScope(line),
          .saveEvery = line.integer("save-every", 1).value_or(0),
          .resume = line.has("resume"),
          .bestPath = savePath(line, "save-best"),
          .patience = line.integer("patience", 0)};
}

/// Cuts the data into batches if the entry has the dim of `--batch`.
std::unique_ptr<Dataset> openDataset(const CommandLine& line, const Model& model, CallLine call,
                                     ShuffleSeed seed) {
  refuseOverwritingFiles(line, {"save-weights", "save-best", "log"}, call.files());
  if (isFolder(call.inputs)) {
    const std::string folder = std::exchange(call.inputs, "");
    return folderDataset(gatherArguments(line, model, call), folder, seed);
  }
  Arguments arguments = gatherArguments(line, model, call);
  for (const auto& [name, size] : line.assignments("batch")) {
    if (const auto dim = indexOf(dimsOf(arguments.entry()), name)) {
      return batchedDataset(std::move(arguments), *dim, parseInteger(size, "--batch " + name, 1), seed);
    }
  }
  return wholeDataset(arguments);
}

CallLine readTrainingCall(const CommandLine& line, const Model& model) {
  CallLine call = readCallLine(line);
  // In `kiln train MODEL examples`, the word is a folder unless it is an entry.
  if (call.inputs.empty() && isFolder(call.entry) && !indexOf(entriesOf(model.descriptor()), call.entry)) {
    std::swap(call.entry, call.inputs);
  }
  const kiln_entry& entry = model.entry(call.entry);
  for (const Assignment& batch : line.assignments("batch")) {
    if (isFolder(call.inputs))
      throw Error(Fault::Usage, "--batch does not apply to a folder: each file is one step");
    if (!indexOf(dimsOf(entry), batch.name)) {
      throw Error(Fault::Usage, "--batch: there is no dim {} in {}", quote(batch.name), entry.signature);
    }
  }
  return call;
}

/// Other entries share the numbers that training was given, but never its files.
CallLine withSharedNumbers(CallLine call, const Model& model, const CallLine& training) {
  const Arguments none(model.descriptor(), model.entry(call.entry));
  for (const Assignment& shared : training.values) {
    const bool given = std::ranges::count(call.values, shared.name, &Assignment::name) > 0;
    if (!given && isLiteral(shared.value) && none.wants(shared.name)) call.values.push_back(shared);
  }
  return call;
}

CallLine readValidationCall(const CommandLine& line, const Model& model, const CallLine& training) {
  CallLine call{.entry = line.text("validate")};
  for (const std::string& word : line.all("validate-on")) call.add(word);
  return withSharedNumbers(std::move(call), model, training);
}

std::optional<Monitor> readMonitor(const CommandLine& line, const kiln_entry& validation) {
  if (!line.has("save-best") && !line.has("patience") && !line.has("lowest") && !line.has("highest"))
    return std::nullopt;
  return Monitor(validation, line.text("highest", line.text("lowest")),
                 line.has("highest") ? Monitor::Goal::Highest : Monitor::Goal::Lowest,
                 line.nonNegative("min-delta").value_or(0));
}

std::optional<Feedback> readFeedback(const CommandLine& line, const Model& model, const CallLine& training,
                                     const kiln_entry& validation) {
  if (!line.has("after-validation")) return std::nullopt;
  CallLine call = withSharedNumbers({.entry = line.text("after-validation")}, model, training);
  std::erase_if(call.values,
                [&](const Assignment& shared) { return metricIndex(validation, shared.name).has_value(); });
  return Feedback(gatherArguments(line, model, call), validation);
}

int trainModel(const CommandLine& line) {
  TrainingOptions options = readOptions(line);
  const Model model(line, Model::Purpose::Call);
  const CallLine call = readTrainingCall(line, model);
  const ShuffleSeed seed = line.has("shuffle") ? ShuffleSeed(model.options().seed) : std::nullopt;
  const std::unique_ptr<Dataset> data = openDataset(line, model, call, seed);
  const std::unique_ptr<Dataset> validation =
      line.has("validate") ? openDataset(line, model, readValidationCall(line, model, call), std::nullopt)
                           : nullptr;
  if (validation) {
    options.monitor = readMonitor(line, validation->entry());
    options.feedback = readFeedback(line, model, call, validation->entry());
  }

  Instance instance = model.open();
  TrainingDisplay display(*data, validation.get(), options);
  const TrainingOutcome outcome = train(instance, *data, validation.get(), options, display);
  display.report(outcome, line.has("json"));
  return outcome.finished() ? 0 : kInterruptedStatus;
}

}  // namespace

Command trainCommand() {
  return {
      "train",
      "MODEL [ENTRY] [x=x.npy y=y.npy lr=0.1 ...] [FOLDER]",
      "Stream data through an entry, step by step",
      {{"inputs", "FILE|FOLDER", "take arguments by name from an archive, or from one archive for each step"},
       {"batch", "DIM=N", "cut the arguments into batches along the axis that has this dim"},
       {"epochs", "N", "pass over the data this many times (default: 1)"},
       {"steps", "N", "stop after this many steps"},
       {"shuffle", nullptr, "take the examples in a new order in each epoch, fixed by --seed"},
       kSeedOption,
       {"skip-oversize", nullptr, "pass over examples that do not fit in memory"},
       {"validate", "ENTRY", "average this entry's scalar results after each epoch"},
       {"validate-on", "NAME=FILE", "an argument for it; or an archive or a folder of them", true},
       {"validate-every", "N", "validate every N steps instead"},
       {"after-validation", "ENTRY",
        "call this entry with each validation's metrics, as ReduceOnPlateau needs"},
       {"lowest", "METRIC", "the best validation has the lowest of this metric (default: the loss)"},
       {"highest", "METRIC", "or the highest of this one"},
       {"save-best", "FILE", "keep the weights of the best validation"},
       {"patience", "N", "stop after N validations in a row without improvement"},
       {"min-delta", "X", "only a gain of more than this is an improvement (default: 0)"},
       {"log", "FILE", "write each step's scalar results as CSV"},
       kWeightsOption,
       kRenameOption,
       kPartialWeightsOption,
       {"save-weights", "FILE", "save as safetensors: each minute, on Ctrl-C and at the end"},
       kParamsOnlyOption,
       {"save-every", "N", "save every N steps instead of each minute"},
       {"resume", nullptr, "continue the run in the file of --save-weights, if that exists"}},
      trainModel};
}

}  // namespace kiln::cli
