#pragma once

#include "compiler/frontend/evaluator/context.h"

namespace kiln::frontend {

/// What a loop or a comprehension steps along: lists, ranges and tensors of one length, or one range of data.
/// A `while` has none, and no bound on its length.
class Sequences {
 public:
  Sequences(Context& c, const ast::Iteration& iteration);

  const Values& values() const { return values_; }
  /// Or the most that it can be, if it is data.
  const ir::Size& length() const { return length_; }
  bool lengthIsData() const { return values_.empty() || dataRange(); }
  const DataRange* dataRange() const {
    return values_.size() == 1 ? values_.front().as<DataRange>() : nullptr;
  }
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

/// While it lives, a failed assertion names this step, unless the loop is one of Kiln's own.
class InStep {
 public:
  InStep(Context& c, const ast::Loop& loop, const Array& index);
  InStep(const InStep&) = delete;
  ~InStep() { steps_.resize(outerCount_); }

 private:
  std::vector<Step>& steps_;
  size_t outerCount_;
};

}  // namespace kiln::frontend
