#include "compiler/driver/compile.h"
#include "runtime/error.h"
#include "runtime/model/arguments.h"
#include "tests/cuda/standin_options.h"
#include "tests/programs/models.h"
#include "tests/support/fenced_allocator.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/shrunk_thresholds.h"

namespace kiln::programs {
namespace {

runtime::Library buildLibrary(const ProgramFile& program, const CompileOptions& options,
                              const std::optional<Thresholds>& thresholds, const std::string& path) {
  CompiledModel({program.path}, options, thresholds).writeLibrary(path);
  return runtime::Library(path);
}

Numbers toNumbers(const runtime::Tensor& tensor) {
  const runtime::DType dtype = tensor.dtype();
  Numbers numbers{tensor.shape(),
                  {},
                  !isFloat(dtype)                ? 0
                  : dtype == runtime::DType::F64 ? kDoubleTolerance
                                                 : kSingleTolerance};
  visitDType(dtype, [&]<class T>(T) {
    numbers.elements.assign(tensor.elements<T>().begin(), tensor.elements<T>().end());
  });
  return numbers;
}

class BuiltModel : public Model {
 public:
  BuiltModel(const ProgramFile& program, const CompileOptions& options,
             const std::optional<Thresholds>& thresholds = {})
      : instance_(buildLibrary(program, options, thresholds, folder_ / "libprogram.so"),
                  {.size = sizeof(kiln_options), .allocator = kFencedAllocator}) {}

  Outcome call(const std::string& name, const Words& words) override {
    const std::span<const kiln_entry> entries = runtime::entriesOf(instance_.descriptor());
    const kiln_entry& entry = entries[runtime::indexOf(entries, name).value()];
    runtime::Arguments arguments(instance_.descriptor(), entry);
    for (const auto& [argument, text] : words) arguments.assign(argument, text, [](const std::string&) {});
    Outcome outcome;
    try {
      runtime::Call call = instance_.prepare(entry, arguments.read());
      instance_.run(call);
      for (const runtime::NamedTensor& result : call.results())
        outcome.results[result.name] = toNumbers(result.tensor);
    } catch (const runtime::Error& error) {
      outcome.failure = error.what();
    }
    return outcome;
  }

 private:
  ScratchFolder folder_;
  runtime::Instance instance_;
};

}  // namespace

std::unique_ptr<Model> build(const ProgramFile& program, bool optimize) {
  return std::make_unique<BuiltModel>(program, CompileOptions{.dims = program.dims, .optimize = optimize});
}

std::unique_ptr<Model> buildShrunk(const ProgramFile& program, bool optimize) {
  return std::make_unique<BuiltModel>(program, CompileOptions{.dims = program.dims, .optimize = optimize},
                                      kShrunkPasses);
}

std::unique_ptr<Model> buildForGpus(const ProgramFile& program, bool optimize) {
  return std::make_unique<BuiltModel>(program, forStandIn({.dims = program.dims, .optimize = optimize}));
}

}  // namespace kiln::programs
