#pragma once

#include "codegen_templates/cuda/kernel_frame.h"
#include "codegen_templates/library/tables.h"

namespace kn::cuda {
namespace {

/// Where the parts of a `KernelFrame` lie in one array, which goes to a device in one copy. What kernels
/// write comes first, and returns in one copy.
class ControlBlock {
 public:
  explicit ControlBlock(const kiln_entry& entry)
      : offsets_(kStepCounts + entry.loop_count),
        arenaBytes_(offsets_ + entry.buffer_count),
        end_(arenaBytes_ + detailsOf(entry).arenaCount) {}

  /// Room for any entry's.
  static i64 mostWords(const kiln_descriptor& model) {
    i64 words = kStepCounts;
    for (int i = 0; i < model.entry_count; ++i) words = maximum(words, ControlBlock(model.entries[i]).end_);
    return words;
  }

  i64 bytes() const { return end_ * sizeof(i64); }
  i64 writtenBytes() const { return offsets_ * sizeof(i64); }

  static KernelFailure* failure(i64* words) { return reinterpret_cast<KernelFailure*>(words); }
  static i64* stepCounts(i64* words) { return words + kStepCounts; }
  i64* offsets(i64* words) const { return words + offsets_; }
  i64* arenaBytes(i64* words) const { return words + arenaBytes_; }

 private:
  static constexpr i64 kStepCounts = sizeof(KernelFailure) / sizeof(i64);

  i64 offsets_;
  i64 arenaBytes_;
  i64 end_;
};

}  // namespace
}  // namespace kn::cuda
