#pragma once

#include "codegen_templates/library/validation.h"

// The functions of a descriptor that need no instance. The compiler offers them too, for models that it has
// not built.

namespace kn {

static inline void evaluateSizes(const kiln_entry* entry, const i64* dims, i64* slots) {
  Planner(*entry, slots).setDims(dims);
}

static inline i64 totalOf(const Planner& plan, const Slot* bytes, int count) {
  i64 total = 0;
  for (int i = 0; i < count; ++i) total = addSizes(total, plan[bytes[i]]);
  return total;
}

static inline void reportDevices(const kiln_descriptor& descriptor, const Planner& plan,
                                 kiln_memory_report& report) {
  const EntryDetails& details = plan.details();
  report.device_count = details.deviceCount;
  for (int i = 0; i < details.deviceCount; ++i)
    report.devices[i] = {.name = deviceName(descriptor, i), .workspace_bytes = plan.workspaceBytes(i)};
  const auto add = [](i64& total, i64 bytes) { total = addSizes(total, bytes); };
  for (int i = 0; i < descriptor.state_count; ++i)
    add(report.devices[deviceOf(descriptor, descriptor.states[i])].state_bytes, descriptor.states[i].bytes);
  if (detailsOf(descriptor).gpuCount == 0) {
    report.devices[0].input_bytes = report.input_bytes;
    report.devices[0].output_bytes = report.output_bytes;
    return;
  }
  for (int i = 0; i < details.uploadCount; ++i) {
    const Upload& upload = details.uploads[i];
    add(report.devices[upload.device].input_bytes, plan[details.argumentBytes[upload.argument]]);
  }
  for (int i = 0; i < plan.entry().result_count; ++i)
    add(report.devices[details.resultDevices[i]].output_bytes, plan[details.resultBytes[i]]);
}

static inline void reportRecomputations(const Planner& plan, kiln_memory_report& report) {
  const EntryDetails& details = plan.details();
  for (int i = 0; i < details.recomputationCount; ++i) {
    const RecomputationDetails& item = details.recomputations[i];
    if (plan[item.bytes] == 0 && plan[item.work] == 0) continue;
    const f64 callWork = static_cast<f64>(plan[details.callWork]);
    const kiln_recomputation_report line = {item.source, plan[item.bytes],
                                            callWork > 0 ? static_cast<f64>(plan[item.work]) / callWork : 0};
    report.recomputed_share += line.share;
    int place = report.recomputation_count;
    if (place < KILN_MAX_RECOMPUTATIONS) ++report.recomputation_count;
    for (; place > 0 && report.recomputations[place - 1].share < line.share; --place) {
      if (place < KILN_MAX_RECOMPUTATIONS) report.recomputations[place] = report.recomputations[place - 1];
    }
    if (place < KILN_MAX_RECOMPUTATIONS) report.recomputations[place] = line;
  }
}

static inline void reportPlan(const Planner& plan, kiln_memory_report& report) {
  const kiln_entry& entry = plan.entry();
  const EntryDetails& details = plan.details();
  report.input_bytes = totalOf(plan, details.argumentBytes, entry.argument_count);
  report.output_bytes = totalOf(plan, details.resultBytes, entry.result_count);
  report.workspace_bytes = plan.workspaceBytes();
  report.threads = static_cast<i32>(plan[details.workers]);
  for (int i = 0; report.loops != nullptr && i < entry.loop_count; ++i) report.loops[i] = plan.reportOn(i);
  for (int i = 0; report.buffers != nullptr && i < entry.buffer_count; ++i) {
    const BufferDetails& buffer = details.buffers[i];
    report.buffers[i] = {buffer.source,      buffer.name,  buffer.dtype, buffer.rank, {},
                         plan[buffer.bytes], buffer.device};
    for (int axis = 0; axis < buffer.rank; ++axis) report.buffers[i].shape[axis] = plan[buffer.shape[axis]];
  }
}

static inline kiln_status planAndReport(const kiln_descriptor& descriptor, Planner& plan,
                                        const Settings& settings, kiln_memory_report& report) {
  plan.planWithin(Budget(0), 1);
  report.min_workspace_bytes = plan.largestWorkspace();
  const bool isUnlimited = detailsOf(descriptor).gpuCount > 0 && settings.budget == kFollowMachine;
  report.budget_bytes = isUnlimited ? kTooLarge : budgetOf(settings, 0);
  const Budget budget(report.budget_bytes);
  const bool fits = plan.planWithin(budget, settings.threads);
  reportPlan(plan, report);
  reportDevices(descriptor, plan, report);
  plan.evaluateWork();
  reportRecomputations(plan, report);
  const kiln_status status = checkSizes(plan, report.message);
  if (status != KILN_OK || fits) return status;
  explainOverBudget(Text(report.message), descriptor, plan, budget, settings);
  return KILN_OUT_OF_MEMORY;
}

static inline kiln_status fillReport(const kiln_descriptor& descriptor, const kiln_entry& entry,
                                     const kiln_options* options, const i64* dims,
                                     kiln_memory_report& report) {
  Settings settings{};
  if (const char* fault = readOptions(descriptor, options, settings)) {
    Text(report.message) << fault;
    return KILN_INVALID_ARGUMENT;
  }
  if (checkDims(entry, dims, report.message) != KILN_OK) return KILN_INVALID_ARGUMENT;
  void* slots = allocateFromHeap(nullptr, detailsOf(entry).workSlotCount * sizeof(i64), KILN_ALIGNMENT);
  if (slots == nullptr) {
    Text(report.message) << "out of memory while planning";
    return KILN_OUT_OF_MEMORY;
  }
  Planner plan(entry, static_cast<i64*>(slots));
  plan.setDims(dims);
  const kiln_status status = planAndReport(descriptor, plan, settings, report);
  libc::release(slots);
  return status;
}

static inline kiln_status planMemory(const kiln_descriptor* descriptor, const kiln_entry* entry,
                                     const kiln_options* options, const i64* dims,
                                     kiln_memory_report* report) {
  if (descriptor == nullptr || entry == nullptr || report == nullptr) return KILN_INVALID_ARGUMENT;
  const FloatMode mode;
  kiln_memory_report whole{};
  whole.size = sizeof whole;
  whole.buffers = report->buffers;
  whole.loops = report->loops;
  whole.state_bytes = detailsOf(*descriptor).stateBytes;
  const kiln_status status = fillReport(*descriptor, *entry, options, dims, whole);
  copyCommonFields(*report, whole);
  return status;
}

}  // namespace kn
