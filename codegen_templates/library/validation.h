#pragma once

#include "codegen_templates/library/messages.h"

// What is checked before a call runs.

namespace kn {

using Message = char[KILN_MESSAGE_SIZE];

static inline kiln_status checkDims(const kiln_entry& entry, const i64* dims, Message& message) {
  if (dims == nullptr && entry.dim_count > 0) {
    Text(message) << "the dims of `" << entry.name << "` are null";
    return KILN_INVALID_ARGUMENT;
  }
  for (int i = 0; i < entry.dim_count; ++i) {
    const kiln_dim& dim = entry.dims[i];
    if (dims[i] >= 0 && (dim.fixed < 0 || dims[i] == dim.fixed)) continue;
    Text text(message);
    text << '`' << entry.name << "` was given " << dim.name << '=' << dims[i];
    if (dims[i] < 0) {
      text << ", but a dim cannot be negative";
    } else {
      text << ", but was built for " << dim.name << '=' << dim.fixed;
    }
    return KILN_INVALID_ARGUMENT;
  }
  return KILN_OK;
}

static inline kiln_status checkSizes(const Planner& plan, const kiln_tensor* tensors, const Slot* bytes,
                                     int count, Message& message) {
  for (int i = 0; i < count; ++i) {
    const kiln_tensor& tensor = tensors[i];
    for (int axis = 0; axis < tensor.rank; ++axis) {
      const i64 size = plan[tensor.axes[axis].slot];
      if (size >= 0) continue;
      Text text(message);
      nameCall(text, plan) << " would give `" << tensor.name
                           << "` a negative size: " << tensor.axes[axis].text << " is " << size;
      return KILN_CHECK_FAILED;
    }
    if (plan[bytes[i]] == kTooLarge) {
      Text text(message);
      nameCall(text << "out of memory: ", plan)
          << " overflows the size of `" << tensor.name << "`, which needs " << Bytes{kTooLarge};
      return KILN_OUT_OF_MEMORY;
    }
  }
  return KILN_OK;
}

/// Whether the arguments and results can exist at all.
static inline kiln_status checkSizes(const Planner& plan, Message& message) {
  const kiln_entry& entry = plan.entry();
  const kiln_status status =
      checkSizes(plan, entry.arguments, plan.details().argumentBytes, entry.argument_count, message);
  if (status != KILN_OK) return status;
  return checkSizes(plan, entry.results, plan.details().resultBytes, entry.result_count, message);
}

[[gnu::cold, gnu::noinline]] static inline bool refusePointer(Message& message, const kiln_entry& entry,
                                                              const char* tensor, const char* fault,
                                                              const char* other = "") {
  Text(message) << '`' << tensor << "` of `" << entry.name << "` " << fault << other
                << (*other != '\0' ? "`" : "");
  return false;
}

KN_INLINE bool overlap(const void* a, i64 aBytes, const void* b, i64 bBytes) {
  const u64 distance = reinterpret_cast<u64>(b) - reinterpret_cast<u64>(a);
  return (distance < static_cast<u64>(aBytes) && bBytes > 0) ||
         (-distance < static_cast<u64>(bBytes) && aBytes > 0);
}

KN_INLINE bool checkPointers(const Planner& plan, const void* const* arguments, void* const* results,
                             Message& message) {
  const kiln_entry& entry = plan.entry();
  const EntryDetails& details = plan.details();
  for (int a = 0; a < entry.argument_count; ++a) {
    if (arguments == nullptr || (arguments[a] == nullptr && plan[details.argumentBytes[a]] > 0)) {
      return refusePointer(message, entry, entry.arguments[a].name, "is null");
    }
  }
  for (int r = 0; r < entry.result_count; ++r) {
    const i64 bytes = plan[details.resultBytes[r]];
    if (results == nullptr || (results[r] == nullptr && bytes > 0)) {
      return refusePointer(message, entry, entry.results[r].name, "is null");
    }
    for (int a = 0; a < entry.argument_count; ++a) {
      if (overlap(results[r], bytes, arguments[a], plan[details.argumentBytes[a]])) {
        return refusePointer(message, entry, entry.results[r].name, "overlaps the argument `",
                             entry.arguments[a].name);
      }
    }
  }
  return true;
}

}  // namespace kn
