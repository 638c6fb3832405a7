#pragma once

#include "compiler/schedule/fusion/fusion.h"

namespace kiln::schedule {

/// Makes one step of each convolution and the next sweep over its result, so that the sweep can
/// run on each block of the result while that is in the cache. The sweep may reduce each channel's pixels.
///
///     y = conv(x, w);  h = relu(y + b + skip);  m = mean(h, (2, 3))
void attachEpilogues(FusedRegion& region, const Thresholds& thresholds);

}  // namespace kiln::schedule
