#pragma once

#include "runtime/model/memory_plan.h"

namespace kiln::runtime {

/// Null for a library of a release that recorded none.
const kiln_attribution* attributionOf(const kiln_descriptor& model, const kiln_entry& entry);

/// Null for no layer.
Json layerName(const kiln_descriptor& model, int layer);
/// An object with its `name` and `parent`.
Json describeLayer(const kiln_descriptor& model, int layer);

/// Which layers a call's memory is spent for.
struct LayerMemory {
  /// Of one layer, without those inside it.
  struct Share {
    int64_t stateBytes = 0;
    int64_t peakBytes = 0;  ///< In use at the moment when the most is.
    int64_t largestBuffer = 0;

    void add(const Share& other);
  };

  LayerMemory(const kiln_descriptor& model, const kiln_entry& entry, const MemoryPlan& plan);

  std::vector<Share> layers;
  Share outside;
  std::vector<int> bufferLayers;  ///< For each of the plan's buffers, or -1.
};

}  // namespace kiln::runtime
