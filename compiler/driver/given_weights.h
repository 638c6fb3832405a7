#pragma once

#include "compiler/driver/compile.h"
#include "runtime/model/weight_matching.h"

namespace kiln {

/// A file's weights as a library's, without the random stream: whoever opens the library gives the seed.
inline std::map<std::string, WeightSource> initialValuesFrom(std::vector<runtime::StoredWeight> weights) {
  runtime::dropRandomStream(weights);
  std::map<std::string, WeightSource> sources;
  for (const runtime::StoredWeight& weight : weights) {
    sources[weight.state->name] = [weight](const ByteSink& sink) {
      weight.stream([&](size_t /*offset*/, std::span<const std::byte> piece) {
        sink({reinterpret_cast<const char*>(piece.data()), piece.size()});
        return true;
      });
    };
  }
  return sources;
}

}  // namespace kiln
