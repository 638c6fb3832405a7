#pragma once

#include "compiler/schedule/cuda/cuda_emitter.h"

/// Sorts and running sums that the host shares between all blocks. They take as many launches as the call's
/// sizes need, which is one for short rows.
namespace kiln::schedule {

bool isGridRoutine(const ir::Node& node);
void lowerGridRoutine(CudaEmitter& emitter, Storage& storage, const ir::Node& node);

/// What `codegen_templates/cuda/device/merge_sort.h` calls a plan and its keys.
struct GridSort {
  ir::Size rows;
  ir::Size length;
  ir::Size kept;
  Expr first;
  Expr second;
  ir::Size pitch;
  Expr keys;
};

/// `work` is that of one pass.
void launchSort(CudaEmitter& emitter, const std::string& name, const GridSort& sort, const Work& work);

}  // namespace kiln::schedule
