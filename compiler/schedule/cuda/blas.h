#pragma once

#include "compiler/schedule/lowering/storage.h"

namespace kiln::schedule {

/// Whether cuBLAS would beat a generated kernel, which can take its elementwise readers in, at a `Matmul`.
bool paysToCallBlas(const ir::Node& product, const Thresholds& thresholds);

/// Emits host code that calls cuBLAS, after copying the operands that it cannot read where they lie.
void lowerBlasProduct(Emitter& emitter, Storage& storage, const ir::Node& product);

/// The same for a `SolveTriangular`, whose result has a dense place.
void lowerBlasSolve(Emitter& emitter, const ir::Node& solve);

}  // namespace kiln::schedule
