#include "tests/generator/checking/built_code.h"

#include <fmt/core.h>

#include <algorithm>
#include <list>

#include "runtime/model/instance.h"
#include "runtime/model/memory_plan.h"
#include "tests/support/fenced_allocator.h"

namespace kiln::generator {
namespace {

/// An argument or a result, aligned no better than the C API asks.
class FencedTensor {
 public:
  explicit FencedTensor(ir::Literal like)
      : like_(std::move(like)),
        data_(static_cast<std::byte*>(allocateFenced(nullptr, like_.bytes().size(), 1))) {}
  FencedTensor(const FencedTensor&) = delete;
  ~FencedTensor() { releaseFenced(nullptr, data_, like_.bytes().size()); }

  std::byte* data() const { return data_; }
  ir::Literal read() const {
    ir::Literal copy = like_;
    std::copy_n(data_, copy.bytes().size(), copy.mutableBytes().begin());
    return copy;
  }

 private:
  ir::Literal like_;
  std::byte* data_;
};

kiln_options optionsFor(int threads, int64_t budget) {
  return {.size = sizeof(kiln_options),
          .memory_budget = static_cast<uint64_t>(budget),
          .threads = threads,
          .allocator = kFencedAllocator};
}

class Caller {
 public:
  Caller(const kiln_descriptor& descriptor, const Trial& trial)
      : descriptor_(descriptor), entry_(descriptor.entries[trial.entry]), trial_(trial) {
    for (const kiln_dim& dim : runtime::dimsOf(entry_)) dims_.push_back(trial.inputs.dims.at(dim.name));
  }

  kiln_memory_report plan(const kiln_options& options) const {
    return runtime::planMemory(descriptor_, entry_, options, dims_).report;
  }

  Answer call(const kiln_options& options) const {
    kiln_model* model = nullptr;
    require(api().open(&descriptor_, &options, &model), nullptr);
    const std::unique_ptr<kiln_model, void (*)(kiln_model*)> owner(model, api().close);
    for (const int index : trial_.function.reads) {
      const auto bytes = trial_.inputs.stored[index].bytes();
      require(api().write_state(model, nameOf(index), bytes.data(), bytes.size()), model);
    }
    Answer answer = run(model);
    for (const int index : trial_.function.reads) {
      const auto bytes = answer.stored.emplace_back(trial_.inputs.stored[index]).mutableBytes();
      require(api().read_state(model, nameOf(index), bytes.data(), bytes.size()), model);
    }
    return answer;
  }

 private:
  const kiln_functions& api() const { return *descriptor_.functions; }
  const char* nameOf(int stored) const { return trial_.module.stored[stored].name.c_str(); }

  void require(kiln_status status, const kiln_model* model) const {
    if (status != KILN_OK) throw Fault{"failed call", api().error(model)};
  }

  Answer run(kiln_model* model) const {
    std::list<FencedTensor> arguments, results;
    std::vector<const void*> argumentData;
    std::vector<void*> resultData;
    for (const ir::Literal& argument : trial_.inputs.arguments) {
      std::copy(argument.bytes().begin(), argument.bytes().end(), arguments.emplace_back(argument).data());
      argumentData.push_back(arguments.back().data());
    }
    for (const ir::Port& port : trial_.function.results)
      resultData.push_back(results.emplace_back(interpreter::zerosOf(port.type, trial_.inputs.dims)).data());

    const kiln_status status =
        api().call(model, &entry_, dims_.data(), argumentData.data(), resultData.data());
    const auto isIntact = [](const FencedTensor& now, const ir::Literal& before) {
      return now.read() == before;
    };
    if (!std::equal(arguments.begin(), arguments.end(), trial_.inputs.arguments.begin(), isIntact))
      throw Fault{"changed argument", "the call wrote to an argument"};
    if (status == KILN_CHECK_FAILED) return {.hasFailed = true};
    require(status, model);
    Answer answer;
    for (const FencedTensor& result : results) answer.results.push_back(result.read());
    return answer;
  }

  const kiln_descriptor& descriptor_;
  const kiln_entry& entry_;
  const Trial& trial_;
  runtime::Dims dims_;
};

}  // namespace

void checkBuiltCode(const runtime::Library& library, const Trial& trial, Counts& counts) {
  constexpr int64_t kAmple = int64_t{1} << 32;
  const Caller caller(library.descriptor(), trial);
  const Answer alone = caller.call(optionsFor(1, kAmple));
  trial.judge(alone, "on one thread", counts);
  if (caller.call(optionsFor(3, kAmple)) != alone)
    throw Fault{"threads", "three threads give other bits than one at " + toString(trial.inputs.dims)};

  const kiln_memory_report plan = caller.plan(optionsFor(1, kAmple));
  const int64_t least = std::max<int64_t>(plan.min_workspace_bytes, 1);
  if (least >= plan.workspace_bytes) return;
  for (const auto& [threads, budget] :
       {std::pair(2, least), std::pair(4, (least + plan.workspace_bytes) / 2)}) {
    trial.judge(caller.call(optionsFor(threads, budget)),
                fmt::format("on {} threads with a budget of {}", threads, budget), counts);
  }
}

}  // namespace kiln::generator
