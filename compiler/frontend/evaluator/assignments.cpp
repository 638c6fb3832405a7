#include "compiler/frontend/evaluator/assignments.h"

#include <algorithm>
#include <span>

#include "compiler/frontend/evaluator/closures.h"
#include "compiler/frontend/evaluator/expressions.h"
#include "compiler/frontend/evaluator/members.h"
#include "compiler/frontend/evaluator/names.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/frontend/evaluator/operators.h"
#include "compiler/frontend/evaluator/optimizers.h"
#include "compiler/frontend/evaluator/stored.h"
#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/promotion.h"

namespace kiln::frontend {
namespace {

using Path = std::span<const ast::Expression* const>;

/// A target's name, and then each longer prefix of it.
std::vector<const ast::Expression*> prefixesOf(const ast::Expression& target) {
  std::vector<const ast::Expression*> prefixes{&target};
  while (!prefixes.back()->as<ast::Name>()) {
    const auto* subscript = prefixes.back()->as<ast::Subscript>();
    prefixes.push_back(subscript ? subscript->base.get() : prefixes.back()->as<ast::Attribute>()->base.get());
  }
  std::reverse(prefixes.begin(), prefixes.end());
  return prefixes;
}

class Assigner {
 public:
  Assigner(Context& c, const ast::Assignment& assignment, const ast::Expression& target, const Value& value)
      : c_(c), op_(assignment.op), prefixes_(prefixesOf(target)), name_(rootOf(target).text), value_(value) {}

  void assign() {
    Value result = value_;
    if (op_ || prefixes_.size() > 1) {
      const Value old = evaluate(c_, *prefixes_.front());
      if (old.as<Tensor>() && old.as<Tensor>()->stored >= 0 && namesStored())
        throw c_.b.error("`{}` is a param or state, so it is changed with `update`", name_)
            .note({}, "put `update` before this; to change only a copy, first assign it to another name");
      result = changed(old, Path(prefixes_).subspan(1));
    }
    refuseAssigningCaptured(c_, name_);
    c_.frame->bind(name_, {asVariable(c_, result, name_), c_.b.origin.span});
  }

  void update() {
    Value holder = evaluate(c_, *prefixes_.front());
    size_t used = 1;
    for (; !holder.array() && used < prefixes_.size(); ++used) {
      const auto* subscript = prefixes_[used]->as<ast::Subscript>();
      holder = subscript ? subscriptOf(c_, holder, evaluateIndices(c_, *subscript))
                         : attributeOf(c_, holder, prefixes_[used]->as<ast::Attribute>()->name);
    }
    const int index = holder.array() ? holder.as<Tensor>()->stored : -1;
    if (index < 0) throw notStored(prefixes_[used - 1]->span);
    const Value next = changed(resolve(c_, StoredName{index}), Path(prefixes_).subspan(used));
    updateStored(c_, index, roundedIfOptimized(c_, index, next));
    // In `for p in params()`, `p` must see its own update.
    if (Binding* local = used == 1 ? c_.frame->find(name_) : nullptr) local->value = StoredName{index};
  }

 private:
  bool namesStored() const {
    const Binding* local = c_.frame->find(name_);
    return !local || local->value.as<StoredName>();
  }

  Diagnostic notStored(Span span) const {
    Diagnostic error(c_.cite(span), "`update` sets a `param` or a `state`, and {} is neither", quote(span));
    if (const Binding* local = c_.frame->find(name_))
      error.note(local->span,
                 "this is a value, never a reference: rebind it without `update`, and return it");
    return error;
  }

  /// `old` with the assignment made at the end of a path into it.
  Value changed(const Value& old, Path path) {
    if (path.empty()) return op_ ? applyOperator(c_, *op_, old, value_) : value_;
    const auto* subscript = path.front()->as<ast::Subscript>();
    if (!subscript) throw c_.b.error("{} cannot be set", quote(path.front()->span));
    const numpy::Indices indices = evaluateIndices(c_, *subscript);
    if (old.items()) {
      Values items = *old.items();
      c_.spendOnCopies(items.size());
      Value& item = items[placeInList(c_, items, indices)];
      item = asVariable(c_, changed(item, path.subspan(1)), name_);
      return makeList(c_.b, std::move(items));
    }
    const Array& whole = toTensor(c_.b, old, "what is indexed");
    if (path.size() == 1 && op_ && (op_->text == "+" || op_->text == "-")) return accumulated(whole, indices);
    const Value part =
        path.size() == 1 && !op_ ? value_ : changed(read(c_.b, whole, indices), path.subspan(1));
    return write(c_.b, whole, indices, toArray(c_.b, part, "what is assigned"), ir::Write::Set);
  }

  Array accumulated(const Array& whole, const numpy::Indices& indices) {
    Array part = toArray(c_.b, value_, "what is added");
    if (op_->text == "-")
      part = apply(c_.b, ir::Op::Neg, convert(c_.b, part, promote(c_.b, whole.kind(), part.kind())));
    return write(c_.b, whole, indices, part, ir::Write::Add);
  }

  Context& c_;
  const std::optional<ast::Operator>& op_;
  std::vector<const ast::Expression*> prefixes_;
  const std::string& name_;
  const Value& value_;
};

}  // namespace

void run(Context& c, const ast::Assignment& assignment) {
  const ast::Expressions& targets = assignment.targets;
  Value value = evaluate(c, *assignment.value);
  if (assignment.type)
    value = conform(c.b, value, evaluateType(c, *assignment.type), quote(targets.front()->span));
  const Values values = targets.size() == 1 ? Values{value} : unpack(c, value, targets.size());
  for (size_t i = 0; i < targets.size(); ++i) {
    Assigner assigner(c, assignment, *targets[i], values[i]);
    assignment.isUpdate ? assigner.update() : assigner.assign();
  }
}

const ast::Name& rootOf(const ast::Expression& target) {
  return *prefixesOf(target).front()->as<ast::Name>();
}

}  // namespace kiln::frontend
