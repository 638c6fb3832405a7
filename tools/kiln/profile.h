#pragma once

#include "runtime/model/instance.h"
#include "tools/kiln/terminal/layer_outline.h"

namespace kiln::cli {

/// What one or more kernels take and do in one call.
struct KernelCost {
  double seconds = 0;
  double runs = 0;
  double flops = 0;
  double bytes = 0;

  void add(const KernelCost& other);
};

/// Where the time of a call goes, by kernel and by layer.
class Profile {
 public:
  /// From the statistics of that many profiled calls. The times are cut down to fit into `callSeconds`.
  Profile(const kiln_descriptor& model, const kiln_stats& stats, int64_t calls, double callSeconds);

  void print(const LayerOutline& outline) const;
  Json kernelsToJson() const;
  Json layersToJson() const;

 private:
  struct Kernel {
    int index;  ///< Among the entry's.
    int layer;
    KernelCost cost;
  };

  std::vector<std::string> cellsOf(const KernelCost& cost) const;
  void printLayers(const LayerOutline& outline) const;
  void printKernels(const LayerOutline& outline) const;

  const kiln_descriptor& model_;
  const kiln_entry& entry_;
  std::vector<Kernel> kernels_;     // The slowest first.
  std::vector<KernelCost> layers_;  // Without the layers inside.
  KernelCost outside_;
  double seconds_ = 0;
};

}  // namespace kiln::cli
