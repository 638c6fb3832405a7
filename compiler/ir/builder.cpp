#include "compiler/ir/builder.h"

#include "compiler/ir/type_rules.h"

namespace kiln::ir {

Value* Builder::addParameter(Type type, std::string name) {
  return region_->parameters.emplace_back(graph_->newValue(std::move(type), std::move(name)));
}

Node* Builder::addNode(Op op, Values operands, Attribute attribute, std::vector<Region*> regions) {
  Node* node =
      graph_->newNode({op, std::move(operands), {}, std::move(attribute), std::move(regions), origin});
  for (Type& type : resultTypes(*node))
    node->results.emplace_back(graph_->newValue(std::move(type)))->producer = node;
  return region_->nodes.emplace_back(node);
}

Value* Builder::add(Op op, Values operands, Attribute attribute) {
  const bool hasHalves = !operands.empty() && operands[0] && isHalf(operands[0]->dtype());
  const bool isProduct = op == Op::Matmul && productDType(operands[0]->dtype(), operands[1]->dtype());
  if (hasHalves && !isProduct && !takesHalves(op, attribute))
    return addBetweenCasts(op, std::move(operands), std::move(attribute));
  return addNode(op, std::move(operands), std::move(attribute))->result();
}

Value* Builder::addBetweenCasts(Op op, Values operands, Attribute attribute) {
  // Where no element is added to twice, only the part need be widened.
  if (auto* write = std::get_if<WindowWrite>(&attribute)) {
    operands[1] = add(Op::Add, {slice(operands[0], write->window), operands[1]});
    return add(op, std::move(operands), WindowWrite{write->window, Write::Set});
  }
  if (op == Op::Scatter && elementCount(operands[2]->shape()) == 1) {
    Value* old = add(Op::Gather, Values{operands[0]} + Values(operands.begin() + 2, operands.end()));
    operands[1] = add(Op::Add, {old, operands[1]});
    return add(op, std::move(operands), Write::Set);
  }
  const DType half = operands[0]->dtype();
  for (Value*& operand : operands) operand = widen(operand);
  Value* result = add(op, std::move(operands), std::move(attribute));
  return isFloat(result->dtype()) ? cast(result, half) : result;
}

Value* Builder::constant(Literal literal) { return add(Op::Constant, {}, std::move(literal)); }

Value* Builder::scalar(DType dtype, double value) { return constant(Literal::ofFloat(dtype, value)); }

Value* Builder::sizeValue(const Size& size) {
  if (const auto number = size.asConstant()) return constant(Literal::ofInteger(DType::I64, *number));
  return add(Op::SizeValue, {}, size);
}

Value* Builder::filled(const Type& type, double value) {
  return broadcast(scalar(type.dtype, value), type.shape);
}

Value* Builder::iota(Shape shape, int axis) { return add(Op::Iota, {}, IotaAxis{std::move(shape), axis}); }

Value* Builder::cast(Value* x, DType dtype) { return x->dtype() == dtype ? x : add(Op::Cast, {x}, dtype); }

Value* Builder::broadcast(Value* x, Shape shape, Axes axes) {
  if (x->shape() == shape) return x;
  return add(Op::Broadcast, {x}, Broadcasting{std::move(shape), std::move(axes)});
}

Value* Builder::broadcast(Value* x, Shape shape) {
  const int rank = shape.size();
  return broadcast(x, std::move(shape), axisRange(rank - x->rank(), rank));
}

Value* Builder::transpose(Value* x, Axes axes) {
  return axes == axisRange(0, x->rank()) ? x : add(Op::Transpose, {x}, std::move(axes));
}

Value* Builder::moveAxis(Value* x, int from, int to) {
  Axes axes = otherAxes({from}, x->rank());
  axes.insert(axes.begin() + to, from);
  return transpose(x, std::move(axes));
}

Value* Builder::reshape(Value* x, Shape shape) {
  return x->shape() == shape ? x : add(Op::Reshape, {x}, std::move(shape));
}

Value* Builder::slice(Value* x, Window window) {
  return window == Window::whole(x->shape()) ? x : add(Op::Slice, {x}, std::move(window));
}

Value* Builder::slice(Value* x, int axis, const Size& start, const Size& length) {
  return slice(x, Window::along(x->shape(), axis, start, length));
}

Value* Builder::select(Value* condition, Value* then, Value* otherwise) {
  return add(Op::Select,
             {broadcast(condition, then->shape(), axisRange(0, condition->rank())), then, otherwise});
}

Value* Builder::reduce(Value* x, Combiner combiner, Axes axes) {
  return axes.empty() ? x : add(Op::Reduce, {x}, Reduction{combiner, std::move(axes)});
}

Value* Builder::matmul(Value* a, Value* b, Guards guards) {
  return add(Op::Matmul, {a, b}, guards.any() ? Attribute(guards) : Attribute());
}

Node* Builder::branch(Value* condition, Region* then, Region* otherwise) {
  return addNode(Op::If, {condition}, {}, {then, otherwise});
}

}  // namespace kiln::ir
