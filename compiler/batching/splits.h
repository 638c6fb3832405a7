#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "compiler/ir/graph.h"

/// The ways in which a node's work falls into independent pieces.
namespace kiln::batching {

/// What one piece holds of a value.
struct Sharding {
  enum class Kind : uint8_t {
    Replicated,
    Rows,     // Its part of `axis`.
    Partial,  // A value of the same shape; those of all the pieces combine into the true one.
  };
  Kind kind = Kind::Replicated;
  int axis = 0;
  ir::Combiner combiner = ir::Combiner::Sum;
  /// If a reshape has merged the cut axis with its neighbours, `axis` has outer * extent * inner positions.
  ir::Size outer = 1;
  ir::Size inner = 1;

  static Sharding rows(int axis) { return {Kind::Rows, axis}; }
  static Sharding partial(ir::Combiner combiner = ir::Combiner::Sum) { return {Kind::Partial, 0, combiner}; }

  bool isReplicated() const { return kind == Kind::Replicated; }
  bool isRows() const { return kind == Kind::Rows; }
  bool isPartial() const { return kind == Kind::Partial; }
  bool isMerged() const { return outer != 1 || inner != 1; }
  bool operator==(const Sharding&) const = default;

  /// The length of the cut axis in a tensor of this shape.
  ir::Size extentIn(const ir::Shape& shape) const { return *exactQuotient(shape[axis], outer * inner); }
  /// The shape of a piece of so many rows.
  ir::Shape ofRows(ir::Shape shape, const ir::Size& rows) const;
  /// The same with the cut axis on its own, at `axis + 1`, between `outer` and `inner`.
  ir::Shape unmerged(ir::Shape shape, const ir::Size& rows) const;
};

/// One way to cut a node, along an axis of size `extent`. A partial input is what the result is added to.
struct Split {
  ir::Size extent;
  std::vector<Sharding> inputs;  // As in `ir::inputsOf`.
  std::vector<Sharding> results;
  /// The operand, if any, that indexes the cut axis, and so counts from the piece's start.
  int localIndex = -1;
  /// For a loop, how its body's nodes are cut. The others are copied as they are.
  std::shared_ptr<const std::unordered_map<const ir::Node*, Split>> body;
  bool checksWithoutRows = false;  // The loop could fail even if the axis were empty.
  /// The loop's partial inputs that it does more with than add to. The first piece starts from them, so there
  /// must be one.
  std::vector<int> seeds;
};

/// How hard to look for a way to cut a loop. A CPU runs a whole one well enough, but a GPU would launch each
/// step. So it also follows sums through writes and linear recurrences, and cuts what a step slices out.
enum class Search : uint8_t { Plain, Thorough };

/// Outer axes come first.
std::vector<Split> splitsOf(const ir::Node& node, Search search = Search::Plain);

/// The split of a node without regions that gives these rows of its results, if it has one.
std::optional<Split> splitGiving(const ir::Node& node, const ir::Size& extent, const Sharding& rows);
/// The one that reads these rows of an operand.
std::optional<Split> splitReading(const ir::Node& node, const ir::Size& extent, int operand,
                                  const Sharding& rows);

}  // namespace kiln::batching
