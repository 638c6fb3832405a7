#include "compiler/schedule/lowering/routines.h"

#include "compiler/ir/signature.h"

namespace kiln::schedule {
namespace {

using ir::Shape;
using ir::Size;
using ir::Value;

constexpr int kSpaceAxes = 3;  // Of `kn::WindowGeometry`.

Size matrixFlops(const ir::Node& node) {
  return ir::floorDiv(ir::volumeOf(node) * ir::Signature::of(node.op).thirdsOfFlops, 3);
}

}  // namespace

RoutineCall cumulativeCall(Emitter& emitter, Storage& storage, const ir::Node& node) {
  const auto& [combiner, axis, reverse] = node.get<ir::Accumulation>();
  Value* x = node.operand(0);
  const Shape& shape = x->shape();
  return {combiner == ir::Combiner::Sum ? "cumulativeSum" : "cumulativeProduct",
          {leadingCount(x, x->rank() - axis), shape[axis],
           ir::elementCount({shape.begin() + axis + 1, shape.end()}), flag(reverse), denseInput(emitter, x),
           denseOutput(storage, node.result())},
          ir::elementCount(shape)};
}

RoutineCall sortCall(Emitter& emitter, Storage& storage, const ir::Node& node) {
  Value* x = node.operand(0);
  return {
      ir::infoOf(node.op).name,
      {leadingCount(x, 1), x->shape().back(), denseInput(emitter, x), denseOutput(storage, node.result())}};
}

RoutineCall argTopKCall(Emitter& emitter, Storage& storage, const ir::Node& node) {
  Value* x = node.operand(0);
  const auto& [count, ascends, isNanLast, reversesTies] = node.get<ir::Selection>();
  const Expr ranking = aggregate("Ranking", {flag(ascends), flag(isNanLast), flag(reversesTies)});
  return {"argTopK",
          {leadingCount(x, 1), x->shape().back(), count, ranking, denseInput(emitter, x),
           denseOutput(storage, node.result())}};
}

RoutineCall matrixCall(Emitter& emitter, Storage& storage, const ir::Node& node) {
  std::map<char, Size> unlisted = ir::MatrixSizes::of(node).value().letters;
  std::vector<Expr> arguments = {leadingCount(node.operand(0), 2)};
  for (const std::string_view letters : ir::Signature::of(node.op).operands) {
    for (const char letter : letters)
      if (const auto size = unlisted.extract(letter)) arguments.emplace_back(size.mapped());
  }
  if (const auto* triangle = std::get_if<ir::Triangle>(&node.attribute))
    arguments.push_back(flag(*triangle == ir::Triangle::Lower));
  for (Value* operand : node.operands) arguments.push_back(denseInput(emitter, operand));
  for (const Value* result : node.results) arguments.push_back(denseOutput(storage, result));
  return {ir::infoOf(node.op).name, std::move(arguments), matrixFlops(node)};
}

RoutineCall solveTriangularCall(Emitter& emitter, Storage& storage, const ir::Node& node) {
  Value* a = node.operand(0);
  const Size& n = a->shape().back();
  const Shape flat = {leadingCount(a, 2), n, n};
  auto view = emitter.inMemory(a).reshaped(a->shape(), flat);
  if (!view) view = emitter.inDenseMemory(a).reshaped(a->shape(), flat);
  return {"solveTriangular",
          {flat[0], n, node.result()->shape().back(), view->matrix(), view->address.strides[0],
           flag(node.get<ir::Triangle>() == ir::Triangle::Lower), denseInput(emitter, node.operand(1)),
           denseOutput(storage, node.result())},
          matrixFlops(node)};
}

RoutineCall windowArgmaxCall(Emitter& emitter, Storage& storage, const ir::Node& node) {
  return {ir::infoOf(node.op).name,
          {spellGeometry(node.get<ir::Convolution>(), node.operand(0)->shape(), node.result()->shape()),
           denseInput(emitter, node.operand(0)), denseOutput(storage, node.result())}};
}

Expr denseInput(Emitter& emitter, Value* operand) { return emitter.inDenseMemory(operand).pointer(); }

Expr denseOutput(Storage& storage, const Value* result) {
  return storage.place(result, {.dense = true}).pointer(true);
}

Expr spellGeometry(const ir::Convolution& form, const Shape& x, const Shape& y) {
  std::vector<Expr> fields = {x[0], x[1], y[1], form.groups};
  fields.resize(fields.size() + kSpaceAxes - form.input.size(), aggregate("WindowAxis", {}));
  for (size_t axis = 0; axis < form.input.size(); ++axis) {
    fields.push_back(aggregate("WindowAxis", {x[2 + axis], y[2 + axis], form.kernel[axis], form.strides[axis],
                                              form.padding[axis], form.dilation[axis]}));
  }
  return aggregate("WindowGeometry", std::move(fields));
}

Expr spellGuards(ir::Guards guards) { return aggregate("Guards", {flag(guards.left), flag(guards.right)}); }

Size leadingCount(const Value* value, int rank) {
  return ir::elementCount({value->shape().begin(), value->shape().end() - rank});
}

std::string kernelNameOf(const ir::Node& node) {
  const std::string& operation = ir::infoOf(node.op).name;
  return node.result()->name.empty() ? operation : operation + "_" + node.result()->name;
}

Work routineWork(const ir::Node& node, const Size& flops) {
  Size bytes = node.result()->type.bytes();
  for (const Value* operand : node.operands) bytes += operand->type.bytes();
  return {flops, bytes, {&node}};
}

Work productWork(const ir::Node& product) { return routineWork(product, matrixFlops(product)); }

}  // namespace kiln::schedule
