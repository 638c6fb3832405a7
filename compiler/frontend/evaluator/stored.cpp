#include "compiler/frontend/evaluator/stored.h"

#include <algorithm>
#include <cmath>

#include "compiler/frontend/evaluator/declarations.h"
#include "compiler/frontend/evaluator/expressions.h"
#include "compiler/frontend/evaluator/loops.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/ir/walk.h"
#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/promotion.h"
#include "compiler/numpy/random.h"

namespace kiln::frontend {
namespace {

using Filling = ir::Initializer::Kind;

constexpr const char* kRandomStream = "kiln.random";

struct Fans {
  double in = 1;
  double out = 1;
};

/// A matrix is [in, out], a filter [out, in, kernel…], and a vector has one output.
Fans fansOf(const ir::Shape& shape) {
  const auto sizeAt = [&](size_t axis) {
    return axis < shape.size() ? std::max(static_cast<double>(shape[axis].constantTerm()), 1.0) : 1.0;
  };
  if (shape.size() <= 2) return {sizeAt(0), sizeAt(1)};
  double window = 1;
  for (size_t axis = 2; axis < shape.size(); ++axis) window *= sizeAt(axis);
  return {sizeAt(1) * window, sizeAt(0) * window};
}

ir::Initializer drawnFrom(const Distribution& distribution, const ir::Shape& shape) {
  const Fans fans = fansOf(shape);
  const double glorotLimit = std::sqrt(6 / (fans.in + fans.out));
  switch (distribution.kind) {
    case Distribution::Kind::Normal:
      return {Filling::Normal, ir::Literal(), distribution.offset, distribution.scale};
    case Distribution::Kind::Uniform:
      return {Filling::Uniform, ir::Literal(), distribution.offset, distribution.scale};
    case Distribution::Kind::Glorot: return {Filling::Uniform, ir::Literal(), -glorotLimit, 2 * glorotLimit};
    case Distribution::Kind::He: return {Filling::Normal, ir::Literal(), 0, std::sqrt(2 / fans.in)};
  }
  throw InternalError("unknown distribution");
}

/// The shortest block that gives the whole tensor when repeated, so that a large one is never computed here.
ir::Literal patternOf(numpy::Builder& b, const Value& value, const ir::Type& type) {
  Array x = toArray(b, value, "an initial value");
  broadcastTo(b, x, type.shape);
  if (const ir::Literal* uniform = x.value() ? ir::uniformConstant(x.value()) : nullptr)
    x = Array::ofScalar(*uniform, x.weak());
  x = convertToStore(b, x, {type.dtype}, "this tensor");
  ir::Shape block = x.shape();
  std::copy(type.shape.end() - x.rank(), type.shape.end(), block.begin());
  if (std::optional<ir::Literal> pattern = b.constantOf(broadcastTo(b, x, block))) return *pattern;
  throw b
      .error("an initial value must be a constant, made without loops, of at most {} elements",
             numpy::ConstantFolder::kMaxElements)
      .note({}, "it may also be `normal()`, `uniform(low, high)`, `glorot()` or `he()`");
}

ir::Initializer evaluateInitializer(Context& c, const ast::ExpressionPtr& initial, const ir::Type& type) {
  if (!initial) return {Filling::Repeat, ir::Literal(type.dtype)};
  const Value value = evaluate(c, *initial);
  const Setting<Span> here = c.at(initial->span);
  const auto* distribution = value.as<Distribution>();
  if (!distribution) return {Filling::Repeat, patternOf(c.b, value, type)};
  if (!isFloat(type.dtype))
    throw c.b.error("a random initial value is a float, but this tensor is {}", type.str());
  return drawnFrom(*distribution, type.shape);
}

ir::Type evaluateStoredType(Context& c, const ast::Stored& declaration) {
  ir::Type type = declaration.like
                      ? toTensor(c.b, evaluate(c, *declaration.like), "what follows `like`").type()
                      : evaluateType(c, *declaration.type);
  if (!type.bytes().isConstant() || !std::all_of(type.shape.begin(), type.shape.end(),
                                                 [](const ir::Size& size) { return size.isConstant(); }))
    throw c.b.error("`{}` must have a constant shape, but is {}", declaration.name.text, type.str());
  return type;
}

int randomStream(Context& c) {
  if (const std::optional<int> index = c.program.findStored(kRandomStream)) return *index;
  const ir::DType dtype = ir::DType::I64;
  return c.program.addStored(
      {kRandomStream, {dtype, {2}}, false, {Filling::Seed, ir::Literal(dtype)}, {c.b.origin.span, -1, -1}},
      {});
}

}  // namespace

int declareStored(Context& c, const ast::Stored& declaration, const StoredAddress& address) {
  const ir::Type type = evaluateStoredType(c, declaration);
  if (address.name == kRandomStream)
    throw c.b.error("the name `{}` is reserved for the random stream", kRandomStream);
  if (const std::optional<int> index = c.program.findStored(address.name)) {
    const ir::StoredTensor& earlier = c.storedTensor(*index);
    if (earlier.type == type) return *index;
    throw c.b.error("`{}` cannot be both {} and {}", address.name, type.str(), earlier.type.str())
        .note(earlier.origin.span, "it is first made here");
  }
  ir::Initializer initializer = evaluateInitializer(c, declaration.initial, type);
  const ir::Origin origin{c.b.origin.span, address.layer,
                          evaluateDevice(c, declaration.device, address.device)};
  return c.program.addStored({address.name, type, declaration.isParam, std::move(initializer), origin},
                             address.position);
}

void updateStored(Context& c, int index, const Value& value) {
  const ir::StoredTensor& tensor = c.storedTensor(index);
  if (c.frame->isConstant)
    throw c.b.error("`{}` cannot be updated while a declaration is evaluated", tensor.name);
  Array next = conformLoosely(c.b, value, tensor.type, fmt::format("the new value of `{}`", tensor.name));
  if (c.frame->optimizedParam >= 0) next = stopGradient(c.b, next);
  const Setting<int> placed(c.b.origin.device, tensor.origin.device);
  ir::Value* variable = c.b.add(ir::Op::Variable, {c.b.emit(next)});
  variable->name = tensor.name;
  c.stored.set(index, variable);
}

Array nextRandomKey(Context& c) {
  if (c.frame->isConstant)
    throw c.b.error("this must be constant, but random numbers differ from call to call")
        .note({}, "a random initial value is `normal()`, `uniform(low, high)`, `glorot()` or `he()`");
  if (!c.callKey) {
    const numpy::Builder::InRegion inBody(c.b, c.b.functionBody());
    const Array stream(c.stored.initial(randomStream(c)));
    c.callKey =
        deriveKey(c.b, take(c.b, stream, Array::ofSize(0), 0), take(c.b, stream, Array::ofSize(1), 0));
  }
  Array key = deriveKey(c.b, *c.callKey, Array::ofSize(c.randomSites++));
  for (ir::Value* index : enclosingLoopIndices(c)) key = deriveKey(c.b, key, Array(index));
  return key;
}

void advanceRandomStream(Context& c) {
  if (!c.callKey) return;
  const int index = randomStream(c);
  const Array stream(c.stored.initial(index));
  c.stored.set(index, write(c.b, stream, {Array::ofSize(1)}, Array::ofSize(1), ir::Write::Add).value());
}

}  // namespace kiln::frontend
