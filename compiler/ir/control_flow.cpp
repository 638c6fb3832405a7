#include "compiler/ir/control_flow.h"

#include <algorithm>

#include "compiler/ir/module.h"
#include "compiler/ir/type_rules.h"
#include "compiler/ir/walk.h"

// Loop: operands (count, initial…, whole…), parameters (index, current…, element…),
//       body results (proceed, next…, part…), results (stepsRun, final…, whole…).
// Tile: operands (begin, end, initial…), parameters (current…),
//       body results (nextEnd, next…, part…), results (finalEnd, final…, whole…).
// Call: operands (arguments…), regions (body, rule, transpose).
namespace kiln::ir {
namespace {

/// A node has no results yet while its types are being found.
Value* resultOrNull(const Node& node, size_t index) {
  return index < node.results.size() ? node.results[index] : nullptr;
}

template <class View>
void readCarriesAndOutputs(View& view, const Node& node, int carryCount, int firstOperand,
                           int firstParameter) {
  const Region& body = *view.body;
  for (int i = 0; i < carryCount; ++i) {
    view.carries.push_back({node.operands.at(firstOperand + i), body.parameters.at(firstParameter + i),
                            body.results.at(1 + i), resultOrNull(node, 1 + i)});
  }
  for (size_t place = 1 + carryCount; place < body.results.size(); ++place) {
    view.outputs.push_back({body.results[place], resultOrNull(node, place)});
  }
}

/// Appends to the lists that the caller has begun, and gives the places where the view keeps the results.
template <class View>
std::vector<Value**> writeCarriesAndOutputs(View& view, Node& node) {
  std::vector<Value**> results;
  for (Carry& carry : view.carries) {
    node.operands.push_back(carry.initial);
    view.body->parameters.push_back(carry.current);
    view.body->results.push_back(carry.next);
    results.push_back(&carry.final);
  }
  for (Output& output : view.outputs) {
    view.body->results.push_back(output.part);
    results.push_back(&output.whole);
  }
  node.regions = {view.body};
  return results;
}

void attachResults(Node& node, Graph& graph, const std::vector<Value**>& places) {
  node.results.clear();
  std::vector<Type> types = resultTypes(node);
  for (size_t i = 0; i < places.size(); ++i) {
    Value*& result = *places[i];
    if (!result) result = graph.newValue(std::move(types[i]));
    result->producer = &node;
    node.results.push_back(result);
  }
}

template <class View>
View appendTo(Builder& outer, Op op, View view) {
  Node* node = outer.graph().newNode({.op = op, .origin = outer.origin});
  view.storeIn(*node, outer.graph());
  outer.region()->nodes.push_back(node);
  return view;
}

Value* newCarry(Graph& graph, std::vector<Carry>& carries, Value* initial) {
  // Equal constants are merged, so the name of one may be that of another carry.
  const std::string name = uniformConstant(initial) ? "" : initial->name;
  return carries.emplace_back(Carry{initial, graph.newValue(initial->type, name)}).current;
}

}  // namespace

void setNext(std::vector<Carry>& carries, const Values& next) {
  for (size_t i = 0; i < carries.size(); ++i) carries[i].next = next.at(i);
}

Loop Loop::of(const Node& node) {
  const auto& form = node.get<LoopForm>();
  Region* body = node.regions.at(0);
  Loop loop{form.capacity,
            form.reverse,
            form.pin,
            body,
            node.operands.at(0),
            body->parameters.at(0),
            body->results.at(0),
            resultOrNull(node, 0),
            form.zeroesRest};
  readCarriesAndOutputs(loop, node, form.carryCount, 1, 1);
  for (size_t i = 1 + form.carryCount; i < node.operands.size(); ++i) {
    loop.sequences.push_back({node.operands[i], body->parameters.at(i)});
  }
  return loop;
}

bool Loop::mayBreak() const { return !isUniformly(proceed, 1); }

bool Loop::runsToCapacity() const { return !mayBreak() && knownSize(count) == capacity; }

void Loop::storeIn(Node& node, Graph& graph) {
  node.attribute = LoopForm{capacity, static_cast<int>(carries.size()), reverse, pin, zeroesRest};
  node.operands = {count};
  body->parameters = {index};
  body->results = {proceed};
  std::vector<Value**> results = writeCarriesAndOutputs(*this, node);
  results.insert(results.begin(), &stepsRun);
  for (const Sequence& sequence : sequences) {
    node.operands.push_back(sequence.whole);
    body->parameters.push_back(sequence.element);
  }
  attachResults(node, graph, results);
}

LoopBuilder::LoopBuilder(Builder& outer, const Size& capacity, Value* count)
    : outer_(outer), body_(outer.nested()) {
  loop_.capacity = capacity;
  loop_.body = body_.region();
  loop_.count = count ? count : outer.sizeValue(capacity);
  loop_.index = outer.graph().newValue({DType::I64, {}});
  loop_.proceed = outer.scalar(DType::Bool, 1);
}

Value* LoopBuilder::addCarry(Value* initial) { return newCarry(outer_.graph(), loop_.carries, initial); }

Value* LoopBuilder::addSequence(Value* whole) {
  Type type{whole->dtype(), sizesAt(whole->shape(), axisRange(1, whole->rank()))};
  return loop_.sequences.emplace_back(Sequence{whole, outer_.graph().newValue(std::move(type))}).element;
}

int LoopBuilder::addOutput(Value* part) {
  loop_.outputs.push_back({part});
  return loop_.outputs.size() - 1;
}

Loop LoopBuilder::finish() { return appendTo(outer_, Op::Loop, loop_); }

Tile Tile::of(const Node& node) {
  Region* body = node.regions.at(0);
  Tile tile{node.get<TileForm>(), body, node.operands.at(0), node.operands.at(1), body->results.at(0),
            resultOrNull(node, 0)};
  readCarriesAndOutputs(tile, node, tile.form.carryCount, 2, 0);
  return tile;
}

bool Tile::coversExtent() const {
  return !mayStop() && knownSize(begin) == Size(0) && knownSize(end) == form.extent;
}

void Tile::storeIn(Node& node, Graph& graph) {
  form.carryCount = carries.size();
  node.attribute = form;
  node.operands = {begin, end};
  body->parameters.clear();
  body->results = {nextEnd};
  std::vector<Value**> results = writeCarriesAndOutputs(*this, node);
  results.insert(results.begin(), &finalEnd);
  attachResults(node, graph, results);
}

TileBuilder::TileBuilder(Builder& outer, const Size& extent, const Size& size, Value* begin, Value* end)
    : outer_(outer), body_(outer.nested()) {
  tile_.form = {extent, size, outer.graph().newSymbol("start"), outer.graph().newSymbol("length")};
  tile_.body = body_.region();
  tile_.begin = begin ? begin : outer.sizeValue(0);
  tile_.nextEnd = tile_.end = end ? end : outer.sizeValue(extent);
}

Value* TileBuilder::addCarry(Value* initial) { return newCarry(outer_.graph(), tile_.carries, initial); }

int TileBuilder::addOutput(Value* part, std::optional<int> axis) {
  tile_.outputs.push_back({part});
  tile_.form.outputAxes.push_back(axis);
  return tile_.outputs.size() - 1;
}

Tile TileBuilder::finish() { return appendTo(outer_, Op::Tile, tile_); }

Call Call::of(const Node& node) {
  const auto regionOrNull = [&](size_t index) {
    return index < node.regions.size() ? node.regions[index] : nullptr;
  };
  return {node.regions.at(0), regionOrNull(1), regionOrNull(2), node.operands,
          node.get<CallForm>().recompute};
}

Node* Call::appendTo(Builder& builder) const {
  std::vector<Region*> regions{body, rule, transpose};
  std::erase(regions, nullptr);
  return builder.addNode(Op::Call, arguments, CallForm{recompute}, std::move(regions));
}

bool holdsUnboundedLoop(const Node& node) {
  const auto* loop = std::get_if<LoopForm>(&node.attribute);
  const auto* tile = std::get_if<TileForm>(&node.attribute);
  if ((loop && isUnbounded(loop->capacity)) || (tile && isUnbounded(tile->extent))) return true;
  return std::ranges::any_of(node.regions, [](const Region* region) {
    return std::ranges::any_of(region->nodes, [](const Node* inner) { return holdsUnboundedLoop(*inner); });
  });
}

void dropChecks(Region& region) {
  std::erase_if(region.nodes, [](const Node* node) { return node->op == Op::Check; });
  for (Node* node : region.nodes) dropChecks(*node);
}

void dropChecks(Node& node) {
  for (Region* region : node.op == Op::Call ? armsOf(node) : node.regions) dropChecks(*region);
}

std::vector<Carry> carriesOf(const Node& node) {
  if (node.op == Op::Loop) return Loop::of(node).carries;
  return node.op == Op::Tile ? Tile::of(node).carries : std::vector<Carry>{};
}

std::vector<Flow> flowsOf(const Node& node) {
  std::vector<Flow> flows;
  const auto addSteps = [&](const auto& steps) {
    for (const auto& [initial, current, next, final] : steps.carries)
      flows.insert(flows.end(), {{current, final}, {next, current}, {initial, current}});
    for (const auto& [part, whole] : steps.outputs) flows.push_back({part, whole});
  };
  if (node.op == Op::Tile) addSteps(Tile::of(node));
  if (node.op == Op::Loop) {
    const Loop loop = Loop::of(node);
    addSteps(loop);
    for (const auto& [whole, element] : loop.sequences) flows.push_back({whole, element});
  }
  for (const Region* arm : armsOf(node))
    for (size_t i = 0; i < node.results.size(); ++i) flows.push_back({arm->results[i], node.results[i]});
  return flows;
}

Values controlsOf(const Node& node) {
  if (node.op == Op::Loop) return {node.operand(0), node.regions[0]->results[0]};
  if (node.op == Op::Tile) return {node.operand(0), node.operand(1), node.regions[0]->results[0]};
  if (!hasRule(node)) return node.operands;
  // A rule is about all the results together.
  Values controls = node.operands + node.results;
  for (const Region* region : node.regions) controls = std::move(controls) + region->results;
  return controls;
}

std::vector<Region*> armsOf(const Node& node) {
  if (node.op == Op::Call) return {node.regions[0]};
  return node.op == Op::If ? node.regions : std::vector<Region*>{};
}

}  // namespace kiln::ir
