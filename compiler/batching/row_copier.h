#pragma once

#include "compiler/batching/splits.h"
#include "compiler/ir/clone.h"
#include "compiler/ir/loop_slicing.h"

namespace kiln::batching {

/// A node without regions, on the shards of its operands for a piece of so many rows.
ir::Values copyOnShards(ir::Builder& builder, const ir::Node& node, const Split& split, ir::Values operands,
                        const ir::Size& rows);

/// Copies nodes so that they compute one tile's shard of their results. What has not been copied is sliced.
class RowCopier {
 public:
  RowCopier(ir::Size start, ir::Size length) : start_(std::move(start)), length_(std::move(length)) {}

  /// A `Scatter` with a partial result adds to `sum`, if there is one, rather than to zeros.
  void copy(ir::Builder builder, const ir::Node& node, const Split& split, ir::Value* sum = nullptr);

  /// Says that `copy` is already the tile's shard of `original`.
  void record(const ir::Value* original, ir::Value* copy, const Sharding& sharding);

  ir::Value* operator[](ir::Value* original) const { return copies_[original]; }

 private:
  ir::Value* shardOf(ir::Builder& builder, ir::Value* original, const Sharding& sharding) const;
  ir::Values copyPlain(ir::Builder& builder, const ir::Node& node, const Split& split, ir::Value* sum);
  ir::Values copyLoop(ir::Builder& builder, const ir::Node& node, const Split& split);

  ir::Size start_;
  ir::Size length_;
  ir::Cloner copies_;
  /// A value may be copied more than once, if its readers cut it in different ways.
  std::unordered_map<const ir::Value*, std::vector<std::pair<Sharding, ir::Value*>>> shards_;
  ir::ValueSet sharded_;  // The originals whose copies are not whole.
};

}  // namespace kiln::batching
