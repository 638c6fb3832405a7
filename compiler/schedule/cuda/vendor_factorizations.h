#pragma once

#include "compiler/schedule/cuda/vendor_routines.h"

// Factorizations by cuSOLVER, a matrix at a time. The kernels around it are those of
// `codegen_templates/cuda/device/vendor_matrices.h`.

namespace kiln::schedule {

void lowerByPotrf(const VendorSteps& steps);
void lowerByGetrf(const VendorSteps& steps);
void lowerByGeqrf(const VendorSteps& steps);
void lowerBySyevd(const VendorSteps& steps);
void lowerByGesvd(const VendorSteps& steps);

}  // namespace kiln::schedule
