#include "compiler/frontend/evaluator/iteration.h"

#include <algorithm>

#include "compiler/frontend/evaluator/expressions.h"
#include "compiler/frontend/evaluator/members.h"
#include "compiler/numpy/promotion.h"
#include "compiler/numpy/sizes.h"

namespace kiln::frontend {

Sequences::Sequences(Context& c, const ast::Iteration& iteration) : iteration_(iteration) {
  for (const ast::ExpressionPtr& sequence : iteration.sequences) values_.push_back(evaluate(c, *sequence));
  if (values_.size() > 1 && values_.size() != iteration.names.size())
    throw c.b.error("{} sequences need as many names, but there are {}", values_.size(),
                    iteration.names.size());
  if (lengthIsData()) {
    length_ = dataRange() ? dataRange()->capacity : ir::Size::symbol(ir::kUnboundedSymbol);
    return;
  }

  for (size_t i = 0; i < values_.size(); ++i) {
    const Setting<Span> here = c.at(iteration.sequences[i]->span);
    const ir::Size own = lengthOf(c, values_[i]);
    const std::optional<ir::Size> common = i == 0 ? own : numpy::commonSize(length_, own);
    if (!common)
      throw c.b.error("a loop's sequences must have one length: {}", numpy::describeMismatch(length_, own));
    if (i > 0)
      c.b.requireEqual(own, length_, "a loop's sequences have the lengths {} and {}", {length_, own});
    length_ = *common;
  }
  for (Value& sequence : values_) {
    if (!sequence.array()) continue;
    ir::Shape shape = sequence.array()->shape();
    shape.front() = length_;
    sequence = fit(c.b, *sequence.array(), shape);
  }
}

bool Sequences::hasList() const {
  return std::any_of(values_.begin(), values_.end(), [](const Value& sequence) { return sequence.items(); });
}

int64_t Sequences::constantLength(Context& c) const {
  if (dataRange()) lengthOf(c, values_.front());  // It throws.
  if (!length_.isConstant())
    throw c.b.error("a list's length must be a constant, but {} is known only at each call", length_.str())
        .note({}, "a `for` loop with `collect` stacks any number of values");
  checkListLength(c.b, length_.constantTerm());
  return length_.constantTerm();
}

void Sequences::bind(Context& c, Values items) const {
  if (items.size() != iteration_.names.size()) items = unpack(c, items.front(), iteration_.names.size());
  for (size_t i = 0; i < items.size(); ++i) {
    const ast::Name& name = iteration_.names[i];
    const Array* tensor = items[i].array();
    if (tensor && tensor->value() && tensor->value()->name.empty()) tensor->value()->name = name.text;
    c.frame->bind(name.text, {std::move(items[i]), name.span});
  }
}

void Sequences::bindItemsAt(Context& c, int64_t position) const {
  c.spend(1);
  Values items;
  for (const Value& sequence : values_) items.push_back(itemAt(c, sequence, position));
  bind(c, std::move(items));
}

InStep::InStep(Context& c, const ast::Loop& loop, const Array& index)
    : steps_(c.enclosingSteps), outerCount_(steps_.size()) {
  const Span header = (loop.condition ? loop.condition : loop.iteration.sequences.front())->span;
  if (!isEmbedded(header)) steps_.push_back({index, header});
}

}  // namespace kiln::frontend
