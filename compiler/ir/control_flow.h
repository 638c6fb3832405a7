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

/// What a body gives at each step, and the tensor made of all of them. Rows that no step wrote are zero.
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
  std::vector<Carry> carries;
  std::vector<Output> outputs;  // As in `form.outputAxes`.

  static Tile of(const Node& node);

  Size start() const { return Size::symbol(form.start); }
  Size length() const { return Size::symbol(form.length); }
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

}  // namespace kiln::ir
