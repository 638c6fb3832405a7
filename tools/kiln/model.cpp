#include "tools/kiln/model.h"

#include <algorithm>

#include "compiler/cache/temporary_library.h"
#include "runtime/files/checkpoint.h"
#include "runtime/files/csv_records.h"
#include "runtime/model/weights.h"
#include "runtime/text.h"
#include "tools/kiln/terminal/output.h"

namespace kiln::cli {
namespace {

constexpr int kMostThreads = 4096;

/// A report leaves the dims open, unless the model is an ONNX one that compiles only with them fixed.
CompiledModel compileForReports(const ModelSource& source, const CompileOptions& options) try {
  CompileOptions open = options;
  open.dims.clear();
  return CompiledModel(source, open);
} catch (const Diagnostic&) {
  if (options.dims.empty()) throw;
  return CompiledModel(source, options);
}

}  // namespace

const std::string& modelPath(const CommandLine& line) {
  if (line.operands.empty()) throw Error(Fault::Usage, "name a model, such as model.kiln");
  return line.operands[0];
}

ModelSource modelSource(const CommandLine& line) {
  const std::string& path = modelPath(line);
  if (isLibrary(path))
    throw Error(Fault::Usage, "{} is a built library, and this command needs its source", path);
  return {path};
}

CompileOptions compileOptions(const CommandLine& line) {
  CompileOptions options{.includeDirectories = line.all("include"),
                         .cpu = line.text("cpu", "native"),
                         .optimize = line.integer("optimize", 0, 3) != 0};
  options.target = line.text("target", "cpu");
  if (line.has("cuda-arch")) options.cudaArchitectures = splitCells(line.text("cuda-arch"), ',');
  options.frozen = line.all("freeze");
  options.validation = line.text("validate");
  options.allowTf32 = line.has("tf32");
  options.flushSubnormals = line.has("flush-subnormals");
  for (const auto& [name, value] : line.assignments("define")) options.defines[name] = value;
  for (const auto& [name, value] : line.assignments("dim"))
    options.dims[name] = parseInteger(value, "--dim " + name, 0);
  return options;
}

void warnOfIdleOptions(const CommandLine& line, std::initializer_list<const char*> options,
                       std::string_view reason) {
  for (const char* option : options) {
    if (line.has(option)) printWarning(fmt::format("--{} has no effect: {}", option, reason));
  }
}

kiln_options instanceOptions(const CommandLine& line) {
  kiln_options options{.size = sizeof options};
  // To the library a budget of 0 means the default, which is not what someone who types it asks for.
  if (line.has("memory-budget")) {
    options.memory_budget = std::max<uint64_t>(1, parseSize(line.text("memory-budget"), "--memory-budget"));
  }
  options.threads = static_cast<int32_t>(line.integer("threads", 1, kMostThreads).value_or(0));
  options.seed = line.integer("seed", 0).value_or(0);
  if (line.has("devices")) options.devices = line.options.at("devices").front().c_str();
  options.synchronize = line.has("sync-launches") ? 1 : 0;
  return options;
}

Model::Model(const CommandLine& line, Purpose purpose, Check check)
    : line_(line), path_(modelPath(line)), check_(check), options_(instanceOptions(line)) {
  CompileOptions options = compileOptions(line);
  options.check = check;
  if (purpose == Purpose::Summary) options.optimize = false;
  if (isLibrary(path_)) {
    if (check != Check::None)
      throw Error(Fault::Usage, "{} is a built library, and a check needs its source", path_);
    if (line.has("define")) throw Error(Fault::Usage, "{} is already built, so -D cannot change it", path_);
    if (line.has("freeze"))
      throw Error(Fault::Usage, "{} is already built, so --freeze cannot change it", path_);
    warnOfIdleOptions(line, {"include", "optimize", "cpu", "flush-subnormals", "cuda-arch", "tf32"},
                      path_ + " is already built");
    library_.emplace(path_);
    if (line.has("target") && options.target != descriptor().target)
      throw Error(Fault::Usage, "{} is already built, for the target {}", path_, descriptor().target);
  } else if (purpose == Purpose::Call) {
    library_.emplace(cache::TemporaryLibrary(ModelSource{path_}, options).path());
  } else {
    compiled_ = compileForReports({path_}, options);
  }
  for (const Assignment& dim : line.assignments("dim")) checkDimName(descriptor(), dim.name);
  checkDeviceNames(descriptor(), line.text("devices"));
}

Instance Model::open() const {
  Instance instance(*library_, options_);
  // A check opens a second instance, of which there is nothing new to say.
  const Warn note = check_ == Check::None ? printNote : +[](const std::string&) {};
  std::vector<StoredWeight> weights = readWeightsOption(line_, descriptor(), note);
  if (line_.has("seed")) dropRandomStream(weights);
  loadWeights(instance, weights);
  return instance;
}

std::vector<StoredWeight> readWeightsOption(const CommandLine& line, const kiln_descriptor& model,
                                            const Warn& note) {
  if (line.has("rename") && !line.has("weights")) throw Error(Fault::Usage, "--rename needs --weights");
  if (!line.has("weights")) return {};
  const Archive archive = openWeights(line.text("weights"), line.all("rename"), model);
  const bool isPartial = line.has("partial-weights");
  std::vector<StoredWeight> weights =
      matchWeights(model, archive, isPartial ? WeightMatch::Partial : WeightMatch::Complete);
  if (isPartial) note(describeMatch(model, archive));
  return weights;
}

std::vector<std::string> weightsFiles(const CommandLine& line) {
  return line.has("weights") ? checkpointFiles(line.text("weights")) : std::vector<std::string>();
}

}  // namespace kiln::cli
