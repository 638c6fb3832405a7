#pragma once

#include "codegen_templates/library/instance.h"

// A call validates, plans, allocates once, runs, and reports.

namespace kn {

KN_INLINE bool belongsTo(kiln_model* model, const kiln_entry* entry) {
  if (model == nullptr) return false;
  const u64 distance = reinterpret_cast<u64>(entry) - reinterpret_cast<u64>(model->descriptor->entries);
  if (distance < model->descriptor->entry_count * sizeof(kiln_entry)) return true;
  Text(model->message) << "`" << model->descriptor->name << "` has no such entry";
  return false;
}

/// Whether the last plan is for these dims, and its memory is still held.
template <class Model>
KN_INLINE bool isCurrent(const Model& model, const kiln_entry& entry, const EntryPlan& plan,
                         const i64* dims) {
  if (!plan.isValid || (dims == nullptr && entry.dim_count > 0)) return false;
  for (int i = 0; i < entry.dim_count; ++i) {
    if (plan.slots[i] != dims[i]) return false;
  }
  return model.hasRoomFor(Planner(entry, plan.slots));
}

/// Sets `isShort` if the machine, rather than a budget that was given, rules out the fastest plan.
template <class Model>
static inline kiln_status fitBudget(Model& model, Planner& planner, bool& isShort) {
  const Settings& settings = model.settings;
  planner.planFreely(settings.threads);
  // Asking the machine is slow, and needless while the workspace need not grow.
  if (model.hasRoomFor(planner)) return KILN_OK;
  Budget budget(0);
  const kiln_status status = model.findBudget(planner, budget);
  if (status != KILN_OK || planner.fits(budget)) return status;
  isShort = settings.budget == kFollowMachine;
  if (planner.planWithin(budget, settings.threads)) return KILN_OK;
  explainOverBudget(Text(model.message), *model.descriptor, planner, budget, settings);
  return KILN_OUT_OF_MEMORY;
}

template <class Model>
[[gnu::noinline]] static inline kiln_status makePlan(Model& model, const kiln_entry& entry, const i64* dims) {
  kiln_status status = checkDims(entry, dims, model.message);
  if (status != KILN_OK) return status;
  EntryPlan& plan = planOf(model, entry);
  plan.isValid = false;
  plan.throttle.restart();
  if (model.lastRun == &entry) model.lastRun = nullptr;
  Planner planner(entry, plan.slots);
  planner.setDims(dims);
  status = checkSizes(planner, model.message);
  bool isShort = false;
  if (status == KILN_OK) status = fitBudget(model, planner, isShort);
  if (status != KILN_OK) return status;

  const EntryDetails& details = planner.details();
  for (int i = 0; i < entry.buffer_count; ++i) plan.offsets[i] = planner[details.buffers[i].offset];
  for (int i = 0; i < details.arenaCount; ++i) plan.arenaBytes[i] = planner[details.arenaBytes[i]];
  for (int i = 0; i < entry.loop_count; ++i) plan.loops[i] = planner.reportOn(i);
  plan.isValid = !isShort;
  return KILN_OK;
}

template <class Model>
KN_INLINE kiln_status updatePlan(Model& model, const kiln_entry& entry, const i64* dims) {
  return isCurrent(model, entry, planOf(model, entry), dims) ? KILN_OK : makePlan(model, entry, dims);
}

template <class Model>
KN_INLINE kiln_status runEntry(Model& model, const Planner& planner, const void* const* arguments,
                               void* const* results) {
  const kiln_entry& entry = planner.entry();
  const EntryPlan& plan = planOf(model, entry);
  for (int i = 0; i < entry.loop_count; ++i) plan.loops[i].forward_steps = 0;
  Call call = {
      .symbols = plan.slots,
      .arguments = arguments,
      .results = results,
      .state = model.state,
      .undoLogs = &model.undoLogs,
      .offsets = plan.offsets,
      .arenaBytes = plan.arenaBytes,
      .loops = plan.loops,
      .kernelTimes = model.isProfiling ? plan.kernelTimes : nullptr,
      .interrupt = {model.settings.interrupt, model.settings.interruptContext, __builtin_thread_pointer()}};
  const kiln_status status = model.run(planner, call);
  model.undoLogs.count = 0;
  if (status != KILN_OK) return status;
  model.lastRun = &entry;
  if (!call.hasFailed) return KILN_OK;
  explainFailure(Text(model.message), entry, call.failure);
  return KILN_CHECK_FAILED;
}

template <class Model>
static inline kiln_status callEntry(kiln_model* instance, const kiln_entry* entry, const i64* dims,
                                    const void* const* arguments, void* const* results) {
  if (!belongsTo(instance, entry)) return KILN_INVALID_ARGUMENT;
  Model& model = *static_cast<Model*>(instance);
  const FloatMode mode(detailsOf(*model.descriptor).flushesSubnormals);
  model.lastRun = nullptr;
  kiln_status status = updatePlan(model, *entry, dims);
  if (status != KILN_OK) return status;
  const Planner plan(*entry, planOf(model, *entry).slots);
  if (!checkPointers(plan, arguments, results, model.message)) return KILN_INVALID_ARGUMENT;
  const bool grows = !model.hasRoomFor(plan);
  if (grows) status = model.makeRoomFor(plan);
  if (status == KILN_OK) status = runEntry(model, plan, arguments, results);
  if (status != KILN_OK && grows) model.releaseWorkspace();
  return status;
}

template <class Model>
static inline kiln_status callOnDevice(kiln_model* instance, const kiln_entry* entry, const i64* dims,
                                       const void* const* arguments, void* const* results, void* stream) {
  if (!belongsTo(instance, entry)) return KILN_INVALID_ARGUMENT;
  instance->lastRun = nullptr;
  return static_cast<Model*>(instance)->withCallersMemory(*entry, arguments, results, stream, [&] {
    return callEntry<Model>(instance, entry, dims, arguments, results);
  });
}

template <class Model>
static inline kiln_status findGpus(kiln_model* instance, const kiln_entry* entry, i32* argumentGpus,
                                   i32* resultGpus) {
  if (!belongsTo(instance, entry)) return KILN_INVALID_ARGUMENT;
  const Model& model = *static_cast<Model*>(instance);
  const EntryDetails& details = detailsOf(*entry);
  for (int i = 0; argumentGpus != nullptr && i < entry->argument_count; ++i) argumentGpus[i] = -1;
  for (int i = details.uploadCount - 1; argumentGpus != nullptr && i >= 0; --i)
    argumentGpus[details.uploads[i].argument] = model.ordinalOf(details.uploads[i].device);
  for (int i = 0; resultGpus != nullptr && i < entry->result_count; ++i)
    resultGpus[i] = details.resultDevices != nullptr ? model.ordinalOf(details.resultDevices[i]) : -1;
  return KILN_OK;
}

template <class Model>
static inline kiln_status workspaceSize(kiln_model* model, const kiln_entry* entry, const i64* dims,
                                        i64* bytes) {
  if (!belongsTo(model, entry)) return KILN_INVALID_ARGUMENT;
  const FloatMode mode;
  const kiln_status status = updatePlan(*static_cast<Model*>(model), *entry, dims);
  if (status == KILN_OK && bytes != nullptr)
    *bytes = planOf(*model, *entry).slots[detailsOf(*entry).workspaceBytes];
  return status;
}

static inline void setProfiling(kiln_model* model, i32 enabled) {
  if (model == nullptr) return;
  model->isProfiling = enabled != 0;
  for (int i = 0; enabled != 0 && i < model->descriptor->entry_count; ++i) {
    __builtin_memset(model->plans[i].kernelTimes, 0,
                     model->descriptor->entries[i].kernel_count * sizeof(kiln_kernel_time));
  }
}

static inline const kiln_kernel_work* countWork(const kiln_entry& entry, const EntryPlan& plan) {
  const EntryDetails& details = detailsOf(entry);
  runSizeProgram(details.program, details.symbolCount, details.planSlotCount, details.workSlotCount,
                 plan.slots);
  for (int i = 0; i < entry.kernel_count; ++i)
    plan.kernelWork[i] = {plan.slots[details.work[i].flops], plan.slots[details.work[i].bytes]};
  return plan.kernelWork;
}

static inline void readStats(kiln_model* model, kiln_stats* stats) {
  if (stats == nullptr) return;
  kiln_stats whole{};
  whole.size = sizeof whole;
  if (model != nullptr && model->lastRun != nullptr) {
    const EntryPlan& plan = planOf(*model, *model->lastRun);
    const EntryDetails& details = detailsOf(*model->lastRun);
    whole.entry = model->lastRun;
    whole.workspace_bytes = plan.slots[details.workspaceBytes];
    whole.threads = static_cast<i32>(plan.slots[details.workers]);
    whole.loops = plan.loops;
    whole.kernels = plan.kernelTimes;
    whole.work = countWork(*model->lastRun, plan);
  }
  copyCommonFields(*stats, whole);
}

}  // namespace kn
