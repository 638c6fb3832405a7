#pragma once

#include <optional>
#include <vector>

#include "compiler/ir/builder.h"

/// Operations with regions. Only this file's source knows the order of their operands, parameters and
/// results.
///
/// `If` has a bool scalar and two regions without parameters: then, otherwise.
namespace kiln::ir {

struct Carry {
  Value* initial = nullptr;
  Value* current = nullptr;  // The body's parameter.
  Value* next = nullptr;     // The body's result.
  Value* final = nullptr;    // The node's result.
};

/// A tensor that a loop steps along. Its leading size is at least the trip count.
struct Sequence {
  Value* whole = nullptr;
  Value* element = nullptr;
};

/// What a body gives at each step, and the tensor made of all of them.
struct Output {
  Value* part = nullptr;
  Value* whole = nullptr;
};

/// One field of each item: `each(loop.carries, &Carry::final)`.
template <class Item>
Values each(const std::vector<Item>& items, Value* Item::* field) {
  Values values;
  for (const Item& item : items) values.push_back(item.*field);
  return values;
}

void setNext(std::vector<Carry>& carries, const Values& next);

/// Adds a carry for each initial value to a `LoopBuilder` or a `TileBuilder`, and gives the body's
/// parameters.
template <class RegionBuilder>
Values addCarries(RegionBuilder& builder, Values initial) {
  for (Value*& value : initial) value = builder.addCarry(value);
  return initial;
}

/// A `Loop` taken apart. `index` runs over [0, count), downwards if `reverse`, and picks the row of each
/// sequence and output. The loop stops early after a step whose `proceed` is false.
struct Loop {
  Size capacity;  // The leading size of the outputs.
  bool reverse = false;
  CheckpointPin pin;
  Region* body = nullptr;
  Value* count = nullptr;     // An i64 of at most `capacity`.
  Value* index = nullptr;     // The body's i64 parameter.
  Value* proceed = nullptr;   // The body's bool result.
  Value* stepsRun = nullptr;  // The node's i64 result.
  bool zeroesRest = true;     // Otherwise the rows that no step wrote may hold anything.
  std::vector<Carry> carries;
  std::vector<Sequence> sequences;
  std::vector<Output> outputs;

  static Loop of(const Node& node);

  bool mayBreak() const;
  bool runsToCapacity() const;

  /// Writes a changed view back to its node and body. Carries and outputs may have been added or dropped:
  /// those that have their results keep them, and the others get new ones.
  void storeIn(Node& node, Graph& graph);
};

/// Makes a loop: add carries and sequences, build in `body()`, set the next carries, add outputs, then
/// finish.
class LoopBuilder {
 public:
  /// Without a count, the loop runs to its capacity.
  LoopBuilder(Builder& outer, const Size& capacity, Value* count = nullptr);

  Builder& body() { return body_; }
  /// For setting `reverse`, `pin`, `proceed` and each carry's `next`.
  Loop& loop() { return loop_; }

  /// Each gives the body's parameter, and may be called at any time before `finish`.
  Value* addCarry(Value* initial);
  Value* addSequence(Value* whole);
  /// Gives the output's number.
  int addOutput(Value* part);

  /// Appends the loop to the outer region, and gives it with its results.
  Loop finish();

 private:
  Builder& outer_;
  Builder body_;
  Loop loop_;
};

/// A `Tile` taken apart. It cuts the positions [begin, end) into pieces of `form.size`, the last of which may
/// be shorter, and runs its body on each. The body knows its piece as two size symbols, and slices what it
/// needs from outer values. Tiles are made after differentiation, and have no derivative.
struct Tile {
  TileForm form;
  Region* body = nullptr;
  Value* begin = nullptr;  // An i64; it is 0 if there are outputs.
  Value* end = nullptr;    // An i64 of at most `form.extent`.
  /// The body's i64 result. It is `end` itself, unless the tile runs forward and serially and may stop early:
  /// then it is the position to stop at, which lies within this piece or at its end.
  Value* nextEnd = nullptr;
  Value* finalEnd = nullptr;  // The node's i64 result.
  std::vector<Carry> carries;
  std::vector<Output> outputs;  // As in `form.outputAxes`.

  static Tile of(const Node& node);

  Size start() const { return Size::symbol(form.start); }
  Size length() const { return Size::symbol(form.length); }
  bool mayStop() const { return nextEnd != end; }
  bool coversExtent() const;

  /// As for `Loop`.
  void storeIn(Node& node, Graph& graph);
};

/// Makes a tile, as `LoopBuilder` makes a loop.
class TileBuilder {
 public:
  /// Without `begin` and `end`, the tiles cover the extent.
  TileBuilder(Builder& outer, const Size& extent, const Size& size, Value* begin = nullptr,
              Value* end = nullptr);

  Builder& body() { return body_; }
  Tile& tile() { return tile_; }

  Value* addCarry(Value* initial);
  int addOutput(Value* part, std::optional<int> axis);

  Tile finish();

 private:
  Builder& outer_;
  Builder body_;
  Tile tile_;
};

/// A `Call` taken apart: a region that runs once, and reads what it needs from around it. It stays a unit
/// until it has been differentiated, so that it can say how.
///
///     y = call x { yield x * x * x } rule(y, dx) { yield 3 * x * x * dx }
struct Call {
  Region* body = nullptr;
  /// If there is one, it is differentiated in place of the body. Its parameters are the call's results, which
  /// count as constants, and then the arguments. Its own value does not matter, so it may be a linear
  /// function of tangents, or a step of Newton's method.
  Region* rule = nullptr;
  /// If there is one, the call is a linear map that is not differentiated but run. `rule` is then its product
  /// with a tangent of each argument, and this is its transpose's product with a cotangent of each result.
  Region* transpose = nullptr;
  Values arguments;  // The floats that it has a derivative by, if it has a rule.
  /// Reverse mode runs the body again rather than keep its intermediate values.
  bool recompute = false;

  static Call of(const Node& node);
  Node* appendTo(Builder& builder) const;
};

inline bool hasRule(const Node& node) { return node.op == Op::Call && Call::of(node).rule; }

/// Whether the node is a loop that only data ends, or holds one. Such a loop may never end on data that the
/// source would not give it, so it must not be run speculatively.
bool holdsUnboundedLoop(const Node& node);

/// Removes the checks from a copy of work that has passed them. A rule has not run yet, and keeps its own.
void dropChecks(Region& region);
void dropChecks(Node& node);

/// Those of a `Loop` or a `Tile`. Other nodes have none.
std::vector<Carry> carriesOf(const Node& node);

/// A value that crosses the boundary of a region: into a parameter, or out of a result.
struct Flow {
  Value* from;
  Value* to;
};

/// How values cross the boundaries of a node's regions. A carry is a cycle of these.
std::vector<Flow> flowsOf(const Node& node);
/// What a node with regions needs in order to run at all, whichever results are wanted.
Values controlsOf(const Node& node);
/// The regions of an `If` or a `Call` whose results become the node's.
std::vector<Region*> armsOf(const Node& node);

}  // namespace kiln::ir
