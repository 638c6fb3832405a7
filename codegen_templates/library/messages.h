#pragma once

#include "codegen_templates/common/dtype_table.h"
#include "codegen_templates/library/planner.h"
#include "codegen_templates/library/settings.h"

// Why a call cannot be made.

namespace kn {

#define KN_NAME(dtype, name, ...) #name,
constexpr const char* kDTypeNames[] = {KN_DTYPE_TABLE(KN_NAME)};
#undef KN_NAME
constexpr int kBuffersListed = 5;

/// Writes "`train` with T=100, B=8".
static inline Text& nameCall(Text& text, const Planner& plan) {
  const kiln_entry& entry = plan.entry();
  text << '`' << entry.name << '`';
  for (int dim = 0; dim < entry.dim_count; ++dim) {
    text << (dim == 0 ? " with " : ", ") << entry.dims[dim].name << '=' << plan[dim];
  }
  return text;
}

static inline void describeBuffer(Text& text, const Planner& plan, const BufferDetails& buffer) {
  text << "\n  " << buffer.source << ": " << Bytes{plan[buffer.bytes]} << ", " << kDTypeNames[buffer.dtype]
       << '[';
  for (int axis = 0; axis < buffer.rank; ++axis) text << (axis == 0 ? "" : ", ") << plan[buffer.shape[axis]];
  text << (*buffer.name != '\0' ? "] " : "]") << buffer.name;
}

static inline void listLargestBuffers(Text& text, const Planner& plan, int device) {
  const BufferDetails* buffers = plan.details().buffers;
  const auto precedes = [&](int a, int b) {
    return plan[buffers[a].bytes] != plan[buffers[b].bytes] ? plan[buffers[a].bytes] > plan[buffers[b].bytes]
                                                            : a < b;
  };
  for (int listed = 0, previous = -1; listed < kBuffersListed; ++listed) {
    int next = -1;
    for (int i = 0; i < plan.entry().buffer_count; ++i) {
      if (buffers[i].device != device) continue;
      if ((previous < 0 || precedes(previous, i)) && (next < 0 || precedes(i, next))) next = i;
    }
    if (next < 0 || plan[buffers[next].bytes] == 0) return;
    if (listed == 0) text << "\nThe largest buffers:";
    describeBuffer(text, plan, buffers[next]);
    previous = next;
  }
}

/// The bytes that a device holds at one moment: all of them, or those of one source line.
static inline i64 bytesHeld(const Planner& plan, int device, int moment, const char* source = nullptr) {
  i64 total = 0;
  for (int i = 0; i < plan.entry().buffer_count; ++i) {
    const BufferDetails& buffer = plan.details().buffers[i];
    if (buffer.born <= moment && moment <= buffer.dies && buffer.device == device &&
        (source == nullptr || __builtin_strcmp(buffer.source, source) == 0))
      total = addSizes(total, plan[buffer.bytes]);
  }
  return total;
}

/// Names the line that holds the most when the workspace is fullest.
static inline void nameFloor(Text& text, const Planner& plan, int device) {
  const BufferDetails* buffers = plan.details().buffers;
  int peak = 0;
  i64 most = 0;
  for (int i = 0; i < plan.entry().buffer_count; ++i) {
    const i64 bytes = plan[buffers[i].bytes] > 0 ? bytesHeld(plan, device, buffers[i].born) : 0;
    if (bytes > most) peak = buffers[i].born;
    most = maximum(most, bytes);
  }
  const char* line = nullptr;
  most = 0;
  for (int i = 0; i < plan.entry().buffer_count; ++i) {
    if (buffers[i].born > peak || buffers[i].dies < peak) continue;
    const i64 bytes = bytesHeld(plan, device, peak, buffers[i].source);
    if (bytes > most) line = buffers[i].source;
    most = maximum(most, bytes);
  }
  if (line != nullptr) text << "\n" << line << " sets the floor: it holds " << Bytes{most} << " at the peak";
}

/// The largest size of one dim that fits with the others as they are, or 0. It spoils the plan.
static inline i64 largestFittingDim(Planner& plan, int dim, const Budget& budget) {
  const i64 given = plan[dim];
  i64 fitting = 0;
  for (i64 tooLarge = given; tooLarge - fitting > 1;) {
    const i64 size = fitting + (tooLarge - fitting) / 2;
    plan.setDim(dim, size);
    plan.planTightly();
    (plan.fits(budget) ? fitting : tooLarge) = size;
  }
  plan.setDim(dim, given);
  return fitting;
}

/// For the smallest plan, which it spoils.
[[gnu::cold]] static inline void explainOverBudget(Text text, const kiln_descriptor& descriptor,
                                                   Planner& plan, const Budget& budget,
                                                   const Settings& settings) {
  const int device = plan.deviceOver(budget);
  nameCall(text << "out of memory: ", plan) << " needs a workspace of " << Bytes{plan.workspaceBytes(device)};
  if (plan.details().deviceCount > 1) text << " on `" << deviceName(descriptor, device) << '`';
  if (plan.workspaceBytes(device) == kTooLarge) text << " (its size overflows)";
  text << ", but " << Bytes{budget.bytes[device]} << " are available ";
  text << (settings.budget == kFollowMachine ? "(three quarters of the free memory)"
                                             : "within the memory budget");
  nameFloor(text, plan, device);
  listLargestBuffers(text, plan, device);
  const char* lead = "\nIt would fit with ";
  for (int dim = 0; dim < plan.entry().dim_count; ++dim) {
    const i64 size = plan.entry().dims[dim].fixed < 0 ? largestFittingDim(plan, dim, budget) : 0;
    if (size == 0) continue;
    text << lead << plan.entry().dims[dim].name << '=' << size;
    lead = ", or with ";
  }
}

[[gnu::cold]] static inline void explainFailure(Text text, const kiln_entry& entry, const Failure& failure) {
  if (failure.site == kInterruptedSite) {
    text << '`' << entry.name << "` was interrupted";
    return;
  }
  const FailureDetails& site = detailsOf(entry).failures[failure.site];
  text << site.pieces[0];
  for (int i = 0; i < kFailureValues && site.pieces[i + 1] != nullptr; ++i) {
    text << failure.values[i] << site.pieces[i + 1];
  }
}

}  // namespace kn
