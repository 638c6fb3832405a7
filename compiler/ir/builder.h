#pragma once

#include <vector>

#include "compiler/ir/graph.h"

namespace kiln::ir {

/// Appends nodes to a region and gives them their types. Operands that break an operation's rule are an
/// `InternalError`. It folds and merges nothing, except that a view which changes nothing gives its operand.
class Builder {
 public:
  Builder(Graph& graph, Region* region, Origin origin = {})
      : origin(origin), graph_(&graph), region_(region) {}

  Graph& graph() const { return *graph_; }
  Region* region() const { return region_; }
  /// A builder of a new, empty region.
  Builder nested() const { return {*graph_, graph_->newRegion(), origin}; }

  Value* addParameter(Type type, std::string name = {});
  Node* addNode(Op op, Values operands, Attribute attribute = {}, std::vector<Region*> regions = {});
  /// For an operation with one result. One that computes on halves does so in f32, and rounds its result.
  Value* add(Op op, Values operands, Attribute attribute = {});

  Value* constant(Literal literal);
  Value* scalar(DType dtype, double value);
  Value* sizeValue(const Size& size);
  Value* filled(const Type& type, double value);
  Value* zeros(const Type& type) { return filled(type, 0); }
  /// A tensor that may hold anything, and so needs no filling.
  Value* undefined(const Type& type) { return broadcast(add(Op::Undefined, {}, type.dtype), type.shape); }
  Value* iota(Shape shape, int axis);
  Value* cast(Value* x, DType dtype);
  /// A half as an f32, and anything else as it is.
  Value* widen(Value* x) { return cast(x, computedIn(x->dtype())); }

  Value* broadcast(Value* x, Shape shape, Axes axes);
  /// Adds leading axes.
  Value* broadcast(Value* x, Shape shape);
  Value* transpose(Value* x, Axes axes);
  Value* moveAxis(Value* x, int from, int to);
  /// Swaps the last two axes.
  Value* matrixTranspose(Value* x) { return moveAxis(x, x->rank() - 1, x->rank() - 2); }
  Value* reshape(Value* x, Shape shape);
  Value* slice(Value* x, Window window);
  Value* slice(Value* x, int axis, const Size& start, const Size& length);

  /// `condition` has the leading axes of the other two, or none.
  Value* select(Value* condition, Value* then, Value* otherwise);
  Value* logicalNot(Value* x) { return add(Op::BitXor, {x, filled(x->type, 1)}); }

  Value* reduce(Value* x, Combiner combiner, Axes axes);
  Value* sum(Value* x, Axes axes) { return reduce(x, Combiner::Sum, std::move(axes)); }

  Value* matmul(Value* a, Value* b, Guards guards = {});

  /// The regions must have their results.
  Node* branch(Value* condition, Region* then, Region* otherwise);

  Origin origin;  // Given to each new node.

 private:
  Value* addBetweenCasts(Op op, Values operands, Attribute attribute);

  Graph* graph_;
  Region* region_;
};

}  // namespace kiln::ir
