#include "compiler/schedule/lowering/sweep_body.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "codegen_templates/common/special/orders.h"
#include "compiler/ir/expr.h"

namespace kiln::schedule {
namespace {

using ir::DType;
using ir::Op;
using ir::Size;
using Kind = Sweep::Term::Kind;

/// A body with more calls of `exp` and its like shares one copy of each, or it would take long to compile.
constexpr int kMaxInlineFunctions = 12;

bool isExpensiveFunction(Op op) {
  return ir::infoOf(op).arity == 1 && ir::infoOf(op).cost >= ir::infoOf(Op::Exp).cost;
}

/// Float arithmetic is spelled with operators, which take a scalar beside a vector.
const char* operatorFor(Op op, DType dtype) {
  if (!ir::isFloat(dtype)) return nullptr;
  switch (op) {
    case Op::Add: return "+";
    case Op::Sub: return "-";
    case Op::Mul: return "*";
    case Op::Div: return "/";
    default: return nullptr;
  }
}

Expr spell(Op op, DType dtype, std::vector<Expr> operands) {
  if (op == Op::Cast) return cast(std::move(operands[0]), dtype);
  if (const char* symbol = operatorFor(op, dtype))
    return Apply{symbol, std::move(operands), Apply::Form::Infix};
  return call(std::string(ir::infoOf(op).name), std::move(operands));
}

/// How long the series of an operation in Taylor arithmetic must be, if its orders are constant.
std::optional<unsigned> taylorCapacity(Op op, const Sweep::Term& orders) {
#define KN_OP_OF(op, ...) Op::op,
  constexpr Op kOps[] = {KN_TAYLOR_TABLE(KN_OP_OF)};
#undef KN_OP_OF
  if (orders.kind != Kind::Constant || std::ranges::count(kOps, op) == 0) return std::nullopt;
  // Few capacities mean few copies of the function.
  return std::bit_ceil<unsigned>(sizeOf(kn::special::ordersOf(orders.constant->floatAt(0))));
}

ir::Origin originOf(const ir::Node* node) { return node ? node->origin : ir::Origin{}; }

/// Whether the output is a sum of products that may be fused.
bool sumsProducts(const Sweep& sweep, const Sweep::Output& output) {
  const Sweep::Term& term = sweep.terms[output.term];
  const bool isProduct = term.op == Op::Mul || term.op == Op::GuardedMul;
  const ir::Node* written = output.node ? output.node : term.node;
  return output.combiner == ir::Combiner::Sum && isProduct && ir::isFloat(term.dtype) &&
         !(written && written->origin.asWritten);
}

/// A product that is only summed is part of a fused multiply-add, and an index may have become an address.
std::vector<bool> termsRead(const Sweep& sweep) {
  std::vector<bool> isRead(sweep.terms.size());
  const auto mark = [&](const Sweep::Access& access, const std::vector<int>& operands) {
    for (const int operand : operands) isRead[operand] = true;
    if (access.extraOffset) isRead[*access.extraOffset] = true;
    if (access.valid) isRead[*access.valid] = true;
  };
  for (const Sweep::Output& output : sweep.outputs) {
    mark(output.access,
         sumsProducts(sweep, output) ? sweep.terms[output.term].operands : std::vector{output.term});
  }
  for (int i = sweep.terms.size() - 1; i >= 0; --i) {
    if (isRead[i]) mark(sweep.terms[i].access, sweep.terms[i].operands);
  }
  return isRead;
}

}  // namespace

Expr combine(ir::Combiner combiner, DType dtype, Expr a, Expr b) {
  return spell(ir::operationOf(combiner), dtype, {std::move(a), std::move(b)});
}

const char* reductionName(ir::Combiner combiner) {
  constexpr std::array kNames = {"reduceSum", "reduceProduct", "reduceMax", "reduceMin"};
  return kNames[static_cast<int>(combiner)];
}

Expr cast(Expr value, DType dtype) {
  return call(fmt::format("cast<{}>", typeName(dtype)), {std::move(value)});
}

Expr splat(Expr value, int lanes) {
  return lanes == 1 ? value : call(fmt::format("splat<{}>", lanes), {std::move(value)});
}

SweepBody::SweepBody(const Sweep& sweep, std::vector<Size> position, Declarations& declarations, Block& block,
                     VectorAxis axes, std::optional<Size> count)
    : sweep_(sweep),
      axes_(std::move(axes)),
      position_(std::move(position)),
      count_(std::move(count)),
      declarations_(declarations),
      block_(&block),
      isRead_(termsRead(sweep)),
      expensiveFunctions_(std::count_if(sweep.terms.begin(), sweep.terms.end(), [](const Sweep::Term& term) {
        return isExpensiveFunction(term.op);
      })) {}

Expr SweepBody::computeUpTo(int last) {
  for (int i = terms_.size(); i <= last; ++i) {
    const Sweep::Term& term = sweep_.terms[i];
    Expr value = evaluate(i);
    const bool isStored =
        std::any_of(sweep_.outputs.begin(), sweep_.outputs.end(),
                    [&](const Sweep::Output& output) { return output.term == i && !output.combiner; });
    const bool needsName = isStored ? sweep_.outputs.size() > 1 : !std::holds_alternative<Element>(value);
    const auto* size = std::get_if<Size>(&value);
    if (isRead_[i] && needsName && term.kind != Kind::Constant && !(size && size->asSymbol())) {
      const Variable* variable =
          declarations_.add(Variable{term.name, term.dtype, varies(i) ? axes_.lanes : 1});
      block_->emplace_back(Define{variable, std::exchange(value, variable)}).origin = originOf(term.node);
    }
    terms_.push_back(std::move(value));
  }
  return terms_[last];
}

void SweepBody::emit(const std::vector<const Variable*>& accumulators) {
  computeUpTo(sweep_.terms.size() - 1);
  for (size_t i = 0; i < sweep_.outputs.size(); ++i) {
    const Sweep::Output& output = sweep_.outputs[i];
    if (!output.combiner) continue;
    block_->emplace_back(Assign{accumulators[i], accumulated(accumulators[i], output)}).origin =
        originOf(output.node);
  }
  // Stores come last, since they may overwrite what the terms read.
  for (const Sweep::Output& output : sweep_.outputs) {
    if (output.combiner) continue;
    store(output.access, vectorOf(output.term));
    block_->back().origin = originOf(output.node ? output.node : sweep_.terms[output.term].node);
  }
}

Expr SweepBody::evaluate(int index) {
  const Sweep::Term& term = sweep_.terms[index];
  switch (term.kind) {
    case Kind::Constant: return *term.constant;
    case Kind::Load: return varies(index) ? loadVector(term.access) : loadScalar(term.access);
    case Kind::Apply: return applied(term.op, term.dtype, term.operands, varies(index));
    case Kind::Position: break;
  }
  const Size first = term.access.view.address.at(position_);
  if (varies(index)) return call(withLanes("ramp"), {first, strideOf(term.access)});
  // A constant size is spelled as an `int`, from which a template would deduce the wrong type.
  return first.isConstant() ? Expr(ir::Literal::ofInteger(DType::I64, first.constantTerm())) : first;
}

Expr SweepBody::applied(Op op, DType dtype, const std::vector<int>& operands, bool varying) const {
  std::vector<Expr> spelled;
  spelled.reserve(operands.size());
  for (const int operand : operands) {
    spelled.push_back(varying && !operatorFor(op, dtype) ? vectorOf(operand) : terms_[operand]);
  }
  if (const auto capacity = taylorCapacity(op, sweep_.terms[operands.front()]))
    return call(fmt::format("{}<{}>", ir::infoOf(op).name, *capacity), std::move(spelled));
  if (!isExpensiveFunction(op) || expensiveFunctions_ <= kMaxInlineFunctions)
    return spell(op, dtype, std::move(spelled));
  const std::string type = typeName(dtype, varying ? axes_.lanes : 1);
  return call(fmt::format("outOfLine<{}<{}>>", ir::infoOf(op).name, type), std::move(spelled));
}

Expr SweepBody::loadScalar(const Sweep::Access& access) const {
  const Size offset = access.view.address.at(position_);
  if (!access.isIndirect()) return Element{access.view.buffer, offset};
  return call("gather", {Pointer{access.view.buffer, offset},
                         access.extraOffset ? terms_[*access.extraOffset] : 0, terms_[*access.valid]});
}

Expr SweepBody::loadVector(const Sweep::Access& access) const {
  if (varies(access.extraOffset) || varies(access.valid)) return gatherVector(access);
  const Expr pointer = pointerTo(access, false);
  const Size stride = strideOf(access);
  Expr count = count_.value_or(axes_.lanes);
  if (access.valid) {
    count = infix(terms_[*access.valid], "*", std::move(count));
  } else if (coversWholeVector(access)) {
    return call(withLanes("load"), {pointer});
  } else if (const auto lanes = laneByLaneCount(access)) {
    return call(fmt::format("loadLanes<{}, {}>", axes_.lanes, *lanes), {pointer, stride});
  }
  return stride == 1 ? call(withLanes("loadFirst"), {pointer, count})
                     : call(withLanes("loadStrided"), {pointer, stride, count});
}

Expr SweepBody::gatherVector(const Sweep::Access& access) const {
  Expr offsets = call(withLanes("ramp"), {0, strideOf(access)});
  if (access.extraOffset) offsets = infix(std::move(offsets), "+", terms_[*access.extraOffset]);
  Expr valid = vectorOf(*access.valid);
  if (count_) valid = call("keepFirst", {std::move(valid), *count_, ir::Literal(DType::Bool)});
  if (strideOf(access) == 1 && !varies(access.extraOffset))
    return call("loadWhere", {pointerTo(access, false), std::move(valid)});
  return call("gather", {Pointer{access.view.buffer, access.view.address.at(position_)}, std::move(offsets),
                         std::move(valid)});
}

void SweepBody::store(const Sweep::Access& access, Expr value) {
  const Size stride = strideOf(access);
  const Expr pointer = pointerTo(access, true);
  const Size count = count_.value_or(axes_.lanes);
  const auto write = [&]() -> Statement {
    if (stride == 0 && !access.extraOffset) {
      return Assign{Element{access.view.buffer, access.view.address.at(position_)}, value};
    }
    if (axes_.streams && coversWholeVector(access))
      return Evaluate{call("storeOrStream", {pointer, value, *axes_.streams})};
    if (stride == 0 || coversWholeVector(access)) return Evaluate{call("store", {pointer, value})};
    if (const auto lanes = laneByLaneCount(access)) {
      return Evaluate{call(fmt::format("storeLanes<{}>", *lanes), {pointer, stride, value})};
    }
    if (stride == 1)
      return Evaluate{call(loadsNextRow(access) ? "halves::store" : "storeFirst", {pointer, value, count})};
    return Evaluate{call("storeStrided", {pointer, stride, value, count})};
  };
  block_->push_back(access.valid ? If{terms_[*access.valid], {write()}} : write());
}

Expr SweepBody::accumulated(const Variable* accumulator, const Sweep::Output& output) const {
  const Sweep::Term& term = sweep_.terms[output.term];
  if (accumulator->dtype != term.dtype)
    return infix(accumulator, "+", cast(vectorOf(output.term), accumulator->dtype));
  Expr next = sumsProducts(sweep_, output)
                  ? call(term.op == Op::Mul ? "fma" : "guardedFma",
                         {vectorOf(term.operands[0]), vectorOf(term.operands[1]), accumulator})
                  : combine(*output.combiner, term.dtype, accumulator, vectorOf(output.term));
  const bool hasSpareLanes = count_ && strideOf(output.access) == 0;
  return hasSpareLanes ? call("keepFirst", {std::move(next), *count_, accumulator}) : next;
}

Expr SweepBody::pointerTo(const Sweep::Access& access, bool writes) const {
  const Expr pointer = Pointer{access.view.buffer, access.view.address.at(position_), writes};
  return access.extraOffset ? infix(pointer, "+", terms_[*access.extraOffset]) : pointer;
}

Expr SweepBody::vectorOf(int term) const {
  return varies(term) ? terms_[term] : splat(terms_[term], axes_.lanes);
}

Size SweepBody::strideOf(const Sweep::Access& access) const {
  return axes_.vector ? access.view.address.strides[*axes_.vector] : 0;
}

/// Whether all lanes lie side by side in the buffer, if only in the padding of a row.
bool SweepBody::coversWholeVector(const Sweep::Access& access) const {
  if (strideOf(access) != 1) return false;
  const Buffer& buffer = *access.view.buffer;
  return !count_ || (sweep_.extents[*axes_.vector] == buffer.rowLength &&
                     (buffer.rowLength + axes_.lanes - 1) / axes_.lanes * axes_.lanes <= buffer.rowPitch);
}

/// Whether rows are rewritten one after another. The load of each would wait for a masked store of the last.
bool SweepBody::loadsNextRow(const Sweep::Access& output) const {
  const std::vector<Size>& strides = output.view.address.strides;
  return std::ranges::count(strides, sweep_.extents[*axes_.vector]) > 0 &&
         std::ranges::any_of(sweep_.terms,
                             [&](const Sweep::Term& term) { return term.access.view == output.view; });
}

/// A masked access would keep a local array out of registers, and stall the next load from it.
std::optional<int64_t> SweepBody::laneByLaneCount(const Sweep::Access& access) const {
  const bool isLocal = access.view.buffer->isOnStack() && axes_.unrolled;
  if (!isLocal && (strideOf(access) == 1 || !count_)) return std::nullopt;
  return count_.value_or(axes_.lanes).asConstant();
}

std::string SweepBody::withLanes(std::string_view function) const {
  return fmt::format("{}<{}>", function, axes_.lanes);
}

}  // namespace kiln::schedule
