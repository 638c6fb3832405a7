#pragma once

#include "codegen_templates/library/calling.h"
#include "codegen_templates/library/interruption.h"
#include "codegen_templates/library/memory_report.h"
#include "codegen_templates/library/open_failures.h"
#include "codegen_templates/library/state_access.h"

// The shell: the part of a built library that is the same for every model. Each target has one translation
// unit that includes this and defines `kShell`, and which is compiled when Kiln is built.

namespace kn {

/// With `sharedWeights`, the shell's only variable.
static OpenFailures openFailures;

template <class Model>
static kiln_status openModel(const kiln_descriptor* descriptor, const kiln_options* options,
                             kiln_model** model) {
  if (descriptor == nullptr || model == nullptr) {
    openFailures.record("`open` needs a descriptor, and a place for the model");
    return KILN_INVALID_ARGUMENT;
  }
  *model = nullptr;
  Message message;
  const kiln_status status = openInstance<Model>(*descriptor, options, *model, message);
  if (status != KILN_OK) openFailures.record(message);
  return status;
}

static const char* lastError(const kiln_model* model) {
  return model != nullptr ? model->message : openFailures.last();
}

template <class Model>
constexpr kiln_functions kShellFor = {
    .size = sizeof(kiln_functions),
    .open = openModel<Model>,
    .close = closeInstance<Model>,
    .error = lastError,
    .call = callEntry<Model>,
    .workspace_size = workspaceSize<Model>,
    .release_workspace = releaseWorkspace<Model>,
    .read_state = readState<Model>,
    .write_state = writeState<Model>,
    .profile = setProfiling,
    .stats = readStats,
    .evaluate_sizes = evaluateSizes,
    .plan_memory = planMemory,
    .read_state_part = readStatePart<Model>,
    .write_state_part = writeStatePart<Model>,
    .call_on_device = callOnDevice<Model>,
    .find_gpus = findGpus<Model>,
};

const kiln_descriptor* chooseDescriptor(const kiln_descriptor* const* descriptors, int count) {
  const int level = count > 1 ? HostCpu().level() : 0;
  int choice = 0;
  while (choice + 1 < count && detailsOf(*descriptors[choice]).cpuLevel > level) ++choice;
  return descriptors[choice];
}

kiln_status callByNumber(kiln_model* model, int entry, const i64* dims, const void* const* arguments,
                         void* const* results) {
  if (model == nullptr) return KILN_INVALID_ARGUMENT;
  return kShell.call(model, model->descriptor->entries + entry, dims, arguments, results);
}

kiln_status callByNumber(kiln_model* model, int entry, const i64* dims, const void* const* arguments,
                         void* const* results, void* stream) {
  if (model == nullptr) return KILN_INVALID_ARGUMENT;
  return kShell.call_on_device(model, model->descriptor->entries + entry, dims, arguments, results, stream);
}

kiln_status workspaceSizeByName(kiln_model* model, const char* entry, const i64* dims, i64* bytes) {
  for (int i = 0; model != nullptr && entry != nullptr && i < model->descriptor->entry_count; ++i) {
    const kiln_entry& candidate = model->descriptor->entries[i];
    if (__builtin_strcmp(candidate.name, entry) == 0)
      return kShell.workspace_size(model, &candidate, dims, bytes);
  }
  return kShell.workspace_size(model, nullptr, dims, bytes);
}

void Call::fail(i32 site, i64 a, i64 b, i64 c) {
  if (!failed() && !__atomic_exchange_n(&hasFailed, true, __ATOMIC_RELAXED)) failure = {site, {a, b, c}};
}

i64 nanosecondsNow() {
  libc::Time time{};
  libc::getTime(libc::kMonotonicClock, &time);
  return time.seconds * 1'000'000'000 + time.nanoseconds;
}

}  // namespace kn
