#include "compiler/schedule/placement/size_compiler.h"

#include <algorithm>

#include "compiler/support/diagnostic.h"

namespace kiln::schedule {

SizeCompiler::SizeCompiler(const std::vector<Symbol>& symbols) {
  for (const Symbol& symbol : symbols) {
    symbols_.emplace(symbol.name, slotCount());
    facts_.push_back({.typicalValue = symbol.typicalValue, .isConstant = false, .isNonNegative = true});
  }
}

Slot SizeCompiler::symbol(const std::string& name) const {
  const auto found = symbols_.find(name);
  if (found == symbols_.end())
    throw InternalError("a size uses `{}`, which is unknown when a call starts", name);
  return found->second;
}

Slot SizeCompiler::append(const kn::SizeStep& step, const Facts& facts) {
  const auto [found, isNew] = steps_.try_emplace({step.op, step.left, step.right}, slotCount());
  if (isNew) {
    program_.push_back(step);
    facts_.push_back(facts);
  }
  return found->second;
}

Slot SizeCompiler::constant(int64_t value) {
  value = std::max(value, -kn::kTooLarge);
  return append({SizeOp::Constant, 0, value}, {value, true, value >= 0});
}

/// Whether `operand op other` is just `operand`.
bool SizeCompiler::leavesUnchanged(SizeOp op, Slot operand, Slot other) const {
  const auto otherIs = [&](int64_t value) {
    return facts_[other].isConstant && typicalValue(other) == value;
  };
  switch (op) {
    case SizeOp::Add: return otherIs(0);
    case SizeOp::Multiply: return otherIs(1);
    case SizeOp::Maximum: return operand == other || (otherIs(0) && facts_[operand].isNonNegative);
    default: return false;
  }
}

Slot SizeCompiler::apply(SizeOp op, Slot left, Slot right) {
  if (leavesUnchanged(op, left, right)) return left;
  if (leavesUnchanged(op, right, left)) return right;
  const Facts a = facts_[left];
  const Facts b = facts_[right];
  const int64_t value = kn::applySizeOp(op, a.typicalValue, b.typicalValue);
  if (a.isConstant && b.isConstant) return constant(value);
  const bool isNonNegative =
      op == SizeOp::Maximum ? a.isNonNegative || b.isNonNegative : a.isNonNegative && b.isNonNegative;
  return append({op, left, right}, {value, false, isNonNegative});
}

Slot SizeCompiler::compile(const ir::Size::AtomPtr& atom) {
  using Kind = ir::Size::Atom::Kind;
  if (atom->kind == Kind::Symbol) return symbol(atom->name);
  if (const auto found = atoms_.find(atom); found != atoms_.end()) return found->second;
  const SizeOp op = atom->kind == Kind::FloorDiv  ? SizeOp::FloorDivide
                    : atom->kind == Kind::Minimum ? SizeOp::Minimum
                                                  : SizeOp::Maximum;
  const Slot left = compile(atom->left);
  const Slot slot = apply(op, left, compile(atom->right));
  return atoms_[atom] = slot;
}

Slot SizeCompiler::compile(const ir::Size& size) {
  Slot sum = constant(size.constantTerm());
  for (const ir::Size::Term& term : size.terms()) {
    Slot product = constant(term.coefficient);
    for (const ir::Size::AtomPtr& factor : term.factors)
      product = apply(SizeOp::Multiply, product, compile(factor));
    sum = apply(SizeOp::Add, sum, product);
  }
  return sum;
}

Slot SizeCompiler::extent(const ir::Size& size) {
  const Slot slot = compile(size);
  return apply(SizeOp::Maximum, slot, constant(0));
}

Slot SizeCompiler::bytes(const ir::Type& type) {
  Slot product = constant(ir::bytesOf(type.dtype));
  for (const ir::Size& size : type.shape) product = apply(SizeOp::Multiply, product, extent(size));
  return product;
}

}  // namespace kiln::schedule
