#pragma once

#include "compiler/schedule/cuda/vendor_routines.h"

namespace kiln::schedule {

/// For `Fft`, `Rfft` and `RfftAdjoint`. Each becomes a complex transform of dense lines, in place, for as
/// many lines at a time as the budget allows.
void lowerByCufft(const VendorSteps& steps);

}  // namespace kiln::schedule
