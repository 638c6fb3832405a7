#pragma once

#include "compiler/ir/clone.h"
#include "compiler/loops/loop_parts.h"
#include "compiler/loops/splits.h"

namespace kiln::loops {

/// Copies nodes so that they compute one tile's share of their results. What has not been copied is sliced.
class RowCopier {
 public:
  RowCopier(ir::Size start, ir::Size length) : start_(std::move(start)), length_(std::move(length)) {}

  /// A `Scatter` with a partial result adds to `sum`, if there is one, rather than to zeros.
  void copy(ir::Builder builder, const ir::Node& node, const Split& split, ir::Value* sum = nullptr);

  ir::Value* operator[](ir::Value* original) const { return copies_[original]; }

 private:
  void record(const ir::Value* original, ir::Value* copy, const Share& share);
  ir::Value* shareOf(ir::Builder& builder, ir::Value* original, const Share& share) const;
  ir::Values copyPlain(ir::Builder& builder, const ir::Node& node, const Split& split, ir::Value* sum);
  ir::Values copyLoop(ir::Builder& builder, const ir::Node& node, const Split& split);

  ir::Size start_;
  ir::Size length_;
  ir::Cloner copies_;
  ValueSet shared_;  // The originals whose copies are not whole.
};

}  // namespace kiln::loops
