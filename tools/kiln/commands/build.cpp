#include <algorithm>
#include <filesystem>

#include "compiler/driver/given_weights.h"
#include "runtime/files/atomic_file.h"
#include "tools/kiln/commands/commands.h"
#include "tools/kiln/model.h"
#include "tools/kiln/overwriting.h"
#include "tools/kiln/terminal/output.h"

namespace kiln::cli {
namespace {

std::string escapeForMake(std::string_view path) {
  std::string escaped;
  for (const char c : path) {
    if (c == ' ' || c == '#') escaped += '\\';
    if (c == '$') escaped += '$';
    escaped += c;
  }
  return escaped;
}

/// The paths are absolute, since build tools differ on which folder others would start from. Each is also a
/// phony target, without which Make would stop at a source that has been deleted.
std::string dependencyRule(const std::string& target, std::span<const std::string> sources) {
  std::string rule = escapeForMake(target) + ":", phonyTargets;
  for (const std::string& source : sources) {
    const std::string path = escapeForMake(std::filesystem::absolute(source).string());
    rule += " \\\n  " + path;
    phonyTargets += path + ":\n";
  }
  return rule + "\n" + phonyTargets;
}

int build(const CommandLine& line) {
  line.limitOperands(1);
  const ModelSource source = modelSource(line);
  warnOfIdleOptions(line, {"memory-budget", "threads", "devices", "sync-launches"},
                    "whoever opens the library chooses that");
  const std::string output =
      line.text("output", "lib" + std::filesystem::path(source.path).stem().string() + ".so");
  const CompileOptions options = compileOptions(line);
  AtomicFile::checkWritable(output);
  CompiledModel model(source, options);

  const LibraryOptions library{
      .name = line.text("name"),
      .weights = initialValuesFrom(readWeightsOption(line, model.descriptor(), printNote)),
      .externalWeights = line.has("external-weights"),
      .debugInfo = line.has("debug"),
      .sourceFolder = line.text("save-source")};
  std::vector<std::string> sources = model.files();
  std::ranges::move(weightsFiles(line), std::back_inserter(sources));
  std::vector<std::string> outputs = {output, headerPath(output, library)};
  if (library.externalWeights) outputs.push_back(externalWeightsPath(output, library));
  refuseOverwritingFiles(line, {"output", "depfile"}, sources);
  refuseOverwritingFiles(line, {"depfile"}, outputs);

  std::optional<AtomicFile> depfile;
  if (line.has("depfile")) depfile.emplace(line.text("depfile")).write(dependencyRule(output, sources));
  model.writeLibrary(output, library);
  if (depfile) depfile->commitUnflushed();

  if (line.has("json")) {
    Json times = Json::object();
    for (const StageTime& time : model.times()) times.set(time.stage, time.seconds);
    Json report = Json::object();
    report.set("library", output).set("header", headerPath(output, library));
    if (library.externalWeights) report.set("weights_file", outputs.back());
    report.set("sources", sources).set("stage_seconds", times).print();
  }
  return 0;
}

}  // namespace

Command buildCommand() {
  return {"build",
          "MODEL",
          "Compile a model into a shared library, with its C header beside it",
          {{"output,o", "FILE", "the library, .so or .a (default: libMODEL.so in this folder)"},
           {"name", "NAME", "the prefix of its symbols (default: from the library's name)"},
           {"weights", "FILE", "take these as the initial values"},
           kRenameOption,
           kPartialWeightsOption,
           {"external-weights", nullptr, "keep the initial values in NAME.weights, beside the library"},
           {"depfile", "FILE", "list the files that were read, for Make or Ninja"},
           {"debug,g", nullptr, "let debuggers and profilers name the model's lines"},
           {"save-source", "DIR", "save the library's C++ there, with its headers and a Makefile"}},
          build};
}

}  // namespace kiln::cli
