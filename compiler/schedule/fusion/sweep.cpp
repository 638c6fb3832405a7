#include "compiler/schedule/fusion/sweep.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "compiler/ir/walk.h"
#include "compiler/support/diagnostic.h"

namespace kiln::schedule {

using ir::DType;
using ir::Op;
using ir::Size;
using Kind = Sweep::Term::Kind;

std::vector<Sweep::Access*> Sweep::accesses() {
  std::vector<Access*> all;
  for (Term& term : terms) {
    if (term.kind == Kind::Position || term.kind == Kind::Load) all.push_back(&term.access);
  }
  for (Output& output : outputs) all.push_back(&output.access);
  return all;
}

Work Sweep::work() const {
  Work work;
  std::unordered_set<const ir::Node*> seen = {nullptr};
  const auto add = [&](const auto& item, bool isFlop) {
    if (seen.insert(item.node).second) work.operations.push_back(item.node);
    work.flops += isFlop ? 1 : 0;
    const View& view = item.access.view;
    if (!view.buffer || view.buffer->isOnStack()) return;
    Size touched = ir::bytesOf(view.buffer->dtype);
    for (size_t axis = 0; axis < extents.size(); ++axis) {
      if (item.access.extraOffset || view.address.strides[axis] != 0) touched *= extents[axis];
    }
    work.bytes += touched;
  };
  for (const Term& term : terms) add(term, !term.operands.empty() && ir::isFloat(term.dtype));
  for (const Output& output : outputs) add(output, output.combiner.has_value());
  work.flops *= ir::elementCount(extents);
  return work;
}

int Sweep::cost() const {
  int sum = outputs.size();
  for (const Term& term : terms) sum += term.kind == Kind::Constant ? 0 : ir::infoOf(term.op).cost;
  return sum;
}

bool Sweep::readsOnlyInStep(const View& view) const {
  return std::all_of(terms.begin(), terms.end(), [&](const Term& term) {
    return term.access.view.buffer != view.buffer || (term.access.view == view && !term.access.isIndirect());
  });
}

std::optional<Affine> Sweep::asAffine(int term) const {
  constexpr int64_t kSafeFromOverflow = int64_t{1} << 31;
  const Term& it = terms[term];
  if (it.kind == Kind::Position) return it.access.view.address;
  if (it.kind == Kind::Constant) {
    const int64_t number = it.constant->integerAt(0);
    if (number < -kSafeFromOverflow || number > kSafeFromOverflow) return std::nullopt;
    return Affine{number, std::vector<Size>(extents.size())};
  }
  if (it.kind == Kind::Apply && it.op == Op::Mul) {
    const int constant = terms[it.operands[0]].kind == Kind::Constant ? 0 : 1;
    const auto factor = asAffine(it.operands[constant]);
    const bool scalesPosition = factor && terms[it.operands[constant]].kind == Kind::Constant &&
                                terms[it.operands[1 - constant]].kind == Kind::Position;
    if (!scalesPosition) return std::nullopt;
    Affine product{0, std::vector<Size>(extents.size())};
    product.addMultiple(*asAffine(it.operands[1 - constant]), factor->offset);
    return product;
  }
  if (it.kind != Kind::Apply || (it.op != Op::Add && it.op != Op::Sub)) return std::nullopt;
  auto sum = asAffine(it.operands[0]);
  const auto right = sum ? asAffine(it.operands[1]) : std::nullopt;
  if (!right) return std::nullopt;
  sum->addMultiple(*right, it.op == Op::Add ? 1 : -1);
  return sum;
}

std::vector<bool> Sweep::termsVaryingAlong(std::optional<int> axis) const {
  std::vector<bool> varying(terms.size());
  for (size_t i = 0; axis && i < varying.size(); ++i) {
    const Term& term = terms[i];
    if (term.kind == Kind::Apply) {
      varying[i] = std::ranges::any_of(term.operands, [&](int operand) { return varying[operand]; });
    } else if (term.kind != Kind::Constant) {
      varying[i] = term.access.view.address.strides[*axis] != 0 || term.access.indirectionVaries(varying);
    }
  }
  return varying;
}

SweepBuilder::SweepBuilder(ir::Shape extents, const Sources& sources)
    : sweep_{std::move(extents)}, sources_(sources) {}

int SweepBuilder::add(Sweep::Term term) {
  term.node = computing_;
  sweep_.terms.push_back(std::move(term));
  return sweep_.terms.size() - 1;
}

int SweepBuilder::load(const Sweep::Access& access) {
  return add({Kind::Load, access.view.buffer->dtype, access});
}

int SweepBuilder::apply(Op op, DType dtype, std::vector<int> operands) {
  return add({.kind = Kind::Apply, .dtype = dtype, .op = op, .operands = std::move(operands)});
}

int SweepBuilder::constant(ir::Literal literal) {
  return add({.kind = Kind::Constant, .dtype = literal.dtype(), .constant = std::move(literal)});
}

int SweepBuilder::position(Affine affine) {
  return add({Kind::Position, DType::I64, {{nullptr, std::move(affine)}}});
}

int SweepBuilder::position(const Size& size) { return position(Affine{size, std::vector<Size>(rank())}); }

int SweepBuilder::read(ir::Value* value) {
  IndexMap at = identityMap(sweep_.extents);
  at.resize(value->rank());
  return read(value, at);
}

int SweepBuilder::read(ir::Value* value, const IndexMap& at) {
  const auto [found, isNew] = known_.try_emplace({value->id, at});
  if (isNew) {
    found->second = compute(value, at);
    if (!value->name.empty()) sweep_.terms[found->second].name = value->name;
  }
  return found->second;
}

int SweepBuilder::compute(ir::Value* value, const IndexMap& at) {
  if (const ir::Literal* literal = ir::uniformConstant(value)) return constant(literal->reshaped({}));
  if (const auto view = sources_.stored(value)) return load({view->indexed(at, rank())});
  if (const auto size = sources_.position(value)) return position(*size);
  if (!value->producer) throw InternalError("a parameter has no storage");

  const ir::Node& node = *value->producer;
  if (isAffineView(node)) return read(node.operand(0), operandIndices(node, at, rank()));
  switch (node.op) {
    case Op::Constant: return load({sources_.inMemory(value).indexed(at, rank())});
    case Op::Undefined: return constant(ir::Literal(value->dtype()));
    case Op::SizeValue: return position(node.get<Size>());
    case Op::Iota: return position(at[node.get<ir::IotaAxis>().axis]);
    default: break;
  }
  const ir::Node* const outer = std::exchange(computing_, &node);
  const int term = node.op == Op::Gather ? gather(node, at) : elementwise(node, at);
  computing_ = outer;
  return term;
}

int SweepBuilder::gather(const ir::Node& node, const IndexMap& at) {
  ir::Value* base = node.operand(0);
  return load(
      pick(sources_.inMemory(base), base->shape(), {node.operands.begin() + 1, node.operands.end()}, at));
}

int SweepBuilder::elementwise(const ir::Node& node, const IndexMap& at) {
  if (ir::kindOf(node.op) != ir::OpKind::Elementwise) {
    throw InternalError("`{}` from {} was never stored", ir::infoOf(node.op).name, node.origin.span.place());
  }
  std::vector<int> operands;
  operands.reserve(node.operands.size());
  for (ir::Value* operand : node.operands) operands.push_back(read(operand, at));
  if (node.op == Op::Cast && node.result()->dtype() == DType::Bool) {
    const DType from = node.operand(0)->dtype(), compared = computedIn(from);
    const int number = from == compared ? operands[0] : apply(Op::Cast, compared, {operands[0]});
    return apply(Op::NotEqual, DType::Bool, {number, constant(ir::Literal(compared))});
  }
  return apply(node.op, node.result()->dtype(), std::move(operands));
}

bool SweepBuilder::provablyWithin(const Affine& index, const Size& size) const {
  Size low = index.offset;
  Size high = index.offset;
  for (int axis = 0; axis < rank(); ++axis) {
    const auto stride = index.strides[axis].asConstant();
    if (!stride) return false;
    (*stride < 0 ? low : high) += (sweep_.extents[axis] - 1) * *stride;
  }
  return ir::provablyAtMost(0, low) && ir::provablyAtMost(high, size - 1);
}

int SweepBuilder::offsetOf(const Sweep::Access& access) {
  int offset = position(access.view.address);
  if (access.extraOffset) offset = apply(Op::Add, DType::I64, {offset, *access.extraOffset});
  return access.valid ? apply(Op::Select, DType::I64, {*access.valid, offset, position(-1)}) : offset;
}

ir::Axes SweepBuilder::collidingAxes(const ir::Values& indices) {
  ir::Axes axes = ir::axisRange(0, indices[0]->rank());
  for (ir::Value* index : indices) {
    const auto affine = sweep_.asAffine(read(index));
    if (!affine || std::count(affine->strides.begin(), affine->strides.end(), 0) != rank() - 1) continue;
    std::erase_if(axes,
                  [&](int axis) { return affine->strides[axis].isConstant() && affine->strides[axis] != 0; });
  }
  return axes;
}

Sweep::Access SweepBuilder::pick(const View& base, const ir::Shape& shape, const ir::Values& indices,
                                 const IndexMap& at) {
  const int indexRank = indices[0]->rank();
  const IndexMap indexAt(at.begin(), at.begin() + indexRank);
  IndexMap baseAt(indices.size(), Affine{0, std::vector<Size>(rank())});
  baseAt.insert(baseAt.end(), at.begin() + indexRank, at.end());

  Sweep::Access access;
  const auto accumulate = [&](std::optional<int>& total, Op op, int term) {
    total = total ? apply(op, sweep_.terms[term].dtype, {*total, term}) : term;
  };
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    const int index = read(indices[axis], indexAt);
    if (const auto affine = sweep_.asAffine(index)) {
      baseAt[axis] = *affine;
      if (provablyWithin(*affine, shape[axis])) continue;
    } else {
      const Size& stride = base.address.strides[axis];
      accumulate(access.extraOffset, Op::Add,
                 stride == 1 ? index : apply(Op::Mul, DType::I64, {index, position(stride)}));
    }
    accumulate(access.valid, Op::BitAnd, apply(Op::LessEqual, DType::Bool, {position(0), index}));
    accumulate(access.valid, Op::BitAnd, apply(Op::Less, DType::Bool, {index, position(shape[axis])}));
  }
  access.view = base.indexed(baseAt, rank());
  return access;
}

}  // namespace kiln::schedule
