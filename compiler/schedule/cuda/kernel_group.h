#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/schedule/cuda/gpu_loops.h"

namespace kiln::schedule {

/// Successive work that one launch can do: a product and its elementwise epilogue; sweeps in which each row
/// depends only on itself, as in a softmax; or sweeps so small that one block does them all.
class KernelGroup {
 public:
  KernelGroup(std::string name, Product product);
  /// The sweep has been through `chooseGpuAxes`.
  KernelGroup(std::string name, Sweep sweep, GpuAxes axes, const Thresholds& thresholds);

  /// Takes a sweep that has not been through `chooseGpuAxes`, if it can.
  bool takeEpilogue(const Sweep& sweep);
  /// Takes one that has.
  bool take(const std::string& name, const Sweep& sweep, const GpuAxes& axes, const Thresholds& thresholds);

  const std::string& name() const { return name_; }
  int device() const;
  /// Whether it must be run by a block that works alone.
  bool needsLoneBlock() const { return kind_ == Kind::Small; }
  const std::vector<Sweep>& sweeps() const { return sweeps_; }
  /// Those that the launch follows, if it is not one block's or a product's.
  const GpuAxes* axes() const { return product_ || needsLoneBlock() ? nullptr : axes_.data(); }
  Work work() const;
  GpuLoops loops(const Threads& threads, Declarations& declarations) const;

 private:
  enum class Kind : uint8_t { Product, Rows, Small, Closed };

  std::optional<Sweep> asRows(Sweep sweep, const GpuAxes& axes) const;

  Kind kind_;
  std::string name_;
  std::optional<Product> product_;
  std::vector<Sweep> sweeps_;
  std::vector<GpuAxes> axes_;
  size_t terms_ = 0;
};

}  // namespace kiln::schedule
