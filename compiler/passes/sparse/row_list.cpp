#include "compiler/passes/sparse/row_list.h"

#include <algorithm>

#include "compiler/ir/control_flow.h"
#include "compiler/ir/expr.h"
#include "compiler/passes/rules.h"

namespace kiln::passes {

using namespace analysis;
using namespace ir;

namespace {

Expr sizeLike(const Expr& x, const Size& size) {
  return x.with(x.builder().broadcast(x.builder().sizeValue(size), x->shape()));
}

void insertBefore(Region& region, const Node& node, const Region& added) {
  region.nodes.insert(std::ranges::find(region.nodes, &node), added.nodes.begin(), added.nodes.end());
}

}  // namespace

RowList::RowList(Graph& graph, Region& region, const WriteChain& chain, int64_t mostSlots)
    : graph_(graph), chain_(chain), mostSlots_(mostSlots) {
  const Size isListed = minimum(maximum(mostSlots + 1 - chain.slots, 0), 1);
  Type type = chain.start->type;
  for (int axis = 0; axis < chain.rowAxes; ++axis)
    type.shape[axis] = isListed * (axis == 0 ? chain.slots : 1) + (1 - isListed) * type.shape[axis];

  const Node& first = chain.links.front().node();
  Region added;
  Builder builder(graph, &added, first.origin);
  const Tensors empty{builder.zeros(type), builder.filled({DType::I64, {isListed * chain.slots}}, -1)};
  insertBefore(region, first, added);
  last_ = follow(chain.links, region, empty);
}

Value* RowList::isList(Builder& builder) const {
  return builder.add(Op::LessEqual, {builder.sizeValue(chain_.slots), builder.sizeValue(mostSlots_)});
}

Value* RowList::table(Builder& builder) const {
  return builder.slice(last_.contents, Window::whole(chain_.start->shape()));
}

Shape RowList::listShape(const Size& count) const {
  Shape shape = chain_.rowShape();
  shape.insert(shape.begin(), count);
  return shape;
}

DistinctRows RowList::distinctRows(Builder& builder) const {
  const Size& slots = chain_.slots;
  Shape listed = listShape(slots);
  listed.insert(listed.begin() + 1, chain_.rowAxes - 1, 1);
  Value* contents = builder.reshape(builder.slice(last_.contents, Window::whole(listed)), listShape(slots));
  const Expr numbers(builder, builder.slice(last_.numbers, Window::whole({slots})));

  // Sorting brings the slots of one row together, and each such run gets one slot of the result.
  const Expr order = apply(Op::Argsort, {numbers});
  const auto pick = [&](const Expr& x, const Expr& at) {
    return x.with(builder.add(Op::Gather, {x.value(), at.value()}));
  };
  const Expr sorted = pick(numbers, order), place = positions(order, 0);
  const Expr startsRun = cast(less(0, place) & notEqual(sorted, pick(sorted, place - 1)), DType::I64);
  Value* run = builder.add(Op::Cumulative, {startsRun.value()}, Accumulation{Combiner::Sum, 0});
  Value* runOfSlot = builder.add(Op::Scatter, {builder.undefined(run->type), run, order.value()}, Write::Set);
  Expr number =
      numbers.with(builder.add(Op::Scatter, {numbers.filled(-1).value(), sorted.value(), run}, Write::Set));

  DistinctRows rows{
      builder.add(Op::Scatter, {builder.zeros(contents->type), contents, runOfSlot}, Write::Add),
      Values(chain_.rowAxes), lessEqual(0, number).value()};
  for (int axis = chain_.rowAxes - 1; axis > 0; --axis) {
    const Expr size = sizeLike(number, chain_.start->shape()[axis]);
    rows.indices[axis] = apply(Op::Mod, {number, size}).value();
    number = apply(Op::FloorDiv, {number, size});
  }
  rows.indices[0] = number.value();
  return rows;
}

RowList::Tensors RowList::follow(const Links& links, Region& region, Tensors tensors) {
  for (const WriteChain::Link& link : links) {
    const Node& node = link.node();
    if (node.op == Op::If) {
      tensors = followArms(link, tensors);
    } else if (node.op == Op::Loop) {
      tensors = followSteps<Loop>(link, tensors);
    } else if (node.op == Op::Tile) {
      tensors = followSteps<Tile>(link, tensors);
    } else {
      Region added;
      Builder builder(graph_, &added, node.origin);
      tensors = followWrite(builder, link, tensors);
      insertBefore(region, node, added);
    }
    tensors.contents->name = link.result->name;
  }
  return tensors;
}

RowList::Tensors RowList::followArms(const WriteChain::Link& link, Tensors tensors) {
  Node& branch = link.node();
  for (const int side : {0, 1}) {
    Region& arm = *branch.regions[side];
    const Tensors left = follow(link.inner[side], arm, tensors);
    arm.results.insert(arm.results.end(), {left.contents, left.numbers});
  }
  for (Value** tensor : {&tensors.contents, &tensors.numbers}) {
    *tensor = branch.results.emplace_back(graph_.newValue((*tensor)->type));
    (*tensor)->producer = &branch;
  }
  return tensors;
}

template <class Control>
RowList::Tensors RowList::followSteps(const WriteChain::Link& link, Tensors tensors) {
  Control control = Control::of(link.node());
  const Tensors current{graph_.newValue(tensors.contents->type), graph_.newValue(tensors.numbers->type)};
  const Tensors next = follow(link.inner[0], *control.body, current);
  control.carries.push_back({tensors.contents, current.contents, next.contents});
  control.carries.push_back({tensors.numbers, current.numbers, next.numbers});
  control.storeIn(link.node(), graph_);
  return {control.carries.end()[-2].final, control.carries.back().final};
}

RowList::Tensors RowList::followWrite(Builder& builder, const WriteChain::Link& link, Tensors tensors) const {
  const Node& write = link.node();
  const Size count = elementCount(chain_.rowsWrittenBy(write));

  Builder listing = builder.nested();
  Expr first(listing, listing.sizeValue(link.first.offset));
  for (const auto& [index, stride] : link.first.steps)
    first = first + first.with(index) * sizeLike(first, stride);
  const Expr slots =
      first.with(listing.broadcast(first.value(), {count})) + first.with(listing.iota({count}, 0));
  Values operands{tensors.contents, listing.reshape(write.operand(1), listShape(count)), slots.value()};
  operands.insert(operands.end(), chain_.rowAxes - 1, slots.filled(0).value());
  Value* numbers = listing.reshape(rowNumbers(listing, write), {count});
  listing.region()->results = {
      listing.add(Op::Scatter, std::move(operands), Write::Set),
      listing.add(Op::Scatter, {tensors.numbers, numbers, slots.value()}, Write::Set)};

  Builder adding = builder.nested();
  adding.region()->results = {rebuildOn(adding, write, tensors.contents), tensors.numbers};
  const Node* choice = builder.branch(isList(builder), listing.region(), adding.region());
  return {choice->result(0), choice->result(1)};
}

/// In row-major order, and -1 for what a write leaves out.
Value* RowList::rowNumbers(Builder& builder, const Node& write) const {
  const Expr zeros(builder, builder.zeros({DType::I64, chain_.rowsWrittenBy(write)}));
  const Values indices = indicesWrittenBy(builder, write, chain_.rowAxes);
  Expr number = zeros, fits = equal(zeros, 0);
  for (int axis = 0; axis < chain_.rowAxes; ++axis) {
    const Expr index = zeros.with(indices[axis]), size = sizeLike(zeros, chain_.start->shape()[axis]);
    number = number * size + index;
    fits = fits & lessEqual(0, index) & less(index, size);
  }
  return where(fits, number, -1).value();
}

}  // namespace kiln::passes
