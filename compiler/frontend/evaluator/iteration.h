#pragma once

#include "compiler/frontend/evaluator/context.h"

namespace kiln::frontend {

/// What a loop or a comprehension steps along: lists, ranges and tensors of one length.
class Sequences {
 public:
  Sequences(Context& c, const ast::Iteration& iteration);

  const Values& values() const { return values_; }
  const ir::Size& length() const { return length_; }
  bool hasList() const;
  /// For unrolling. Throws unless the length is a constant within the limit on lists.
  int64_t constantLength(Context& c) const;

  /// Binds the loop's names to one item of each sequence, or to the parts of the only sequence's item.
  void bind(Context& c, Values items) const;
  void bindItemsAt(Context& c, int64_t position) const;

 private:
  const ast::Iteration& iteration_;
  Values values_;
  ir::Size length_;
};

}  // namespace kiln::frontend
