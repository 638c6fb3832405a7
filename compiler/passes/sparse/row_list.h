#pragma once

#include "compiler/analysis/write_chain.h"
#include "compiler/ir/builder.h"

namespace kiln::passes {

/// A table that is zero but for some rows, each of which is listed once.
struct DistinctRows {
  ir::Value* contents;  // [slots, row…]
  ir::Values indices;   // An i64[slots] for each axis that numbers the rows. Spare slots are out of range.
  ir::Value* isUsed;    // bool[slots]
};

/// Stands for a chain of additions to a table of zeros. In the calls whose dims allow at most `mostSlots`, it
/// lists the rows that are added, one after another. In other calls the same tensor is the table itself.
class RowList {
 public:
  /// Adds the nodes that make it beside those of the chain, which lies in `region`.
  RowList(ir::Graph& graph, ir::Region& region, const analysis::WriteChain& chain, int64_t mostSlots);

  /// The condition that it is a list.
  ir::Value* isList(ir::Builder& builder) const;
  /// Where that holds: the sum for each row, taken in the order of the additions.
  DistinctRows distinctRows(ir::Builder& builder) const;
  /// Where it does not.
  ir::Value* table(ir::Builder& builder) const;

 private:
  using Links = std::vector<analysis::WriteChain::Link>;

  struct Tensors {
    ir::Value* contents;
    ir::Value* numbers;  // Of the row in each slot, or -1.
  };

  Tensors follow(const Links& links, ir::Region& region, Tensors tensors);
  Tensors followWrite(ir::Builder& builder, const analysis::WriteChain::Link& link, Tensors tensors) const;
  Tensors followArms(const analysis::WriteChain::Link& link, Tensors tensors);
  template <class Control>
  Tensors followSteps(const analysis::WriteChain::Link& link, Tensors tensors);
  ir::Value* rowNumbers(ir::Builder& builder, const ir::Node& write) const;
  ir::Shape listShape(const ir::Size& count) const;

  ir::Graph& graph_;
  const analysis::WriteChain& chain_;
  int64_t mostSlots_;
  Tensors last_{};
};

}  // namespace kiln::passes
