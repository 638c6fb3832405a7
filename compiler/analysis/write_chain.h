#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/ir/walk.h"

namespace kiln::analysis {

/// The `Update`s and `Scatter`s, in loops and branches too, that turn one tensor of constant shape into
/// another. The tensor is seen as rows, each of which a write takes whole. Every row that a run may write has
/// a slot, and slots are numbered in the order of time.
///
///     a = scatter(start, x, i)                          slot 0
///     end = loop t below T, carrying b from a {
///       next b = scatter(b, ys, ids)                    slots from 1 + B * t, for `ids` of i64[B]
///     }
struct WriteChain {
  /// An offset, plus a multiple of the index of each enclosing loop.
  struct Slot {
    ir::Size offset;
    std::vector<std::pair<ir::Value*, ir::Size>> steps;
  };

  /// A write, or a node whose regions hold some.
  struct Link {
    ir::Value* result;
    std::vector<std::vector<Link>> inner;  // For each region.
    Slot first;                            // Of a write.

    ir::Node& node() const { return *result->producer; }
  };

  ir::Value* start = nullptr;
  std::vector<Link> links;
  ir::ValueSet versions;  // The tensor at each point of the chain but its start.
  int rowAxes = 0;        // The leading axes, which number the rows.
  /// How many slots there are. It stops growing once it exceeds the tensor's rows, and so cannot overflow.
  ir::Size slots;
  /// Positive in the calls whose dims choose an arm that makes the whole tensor anew.
  ir::Size rewrites;

  /// The longest chain in `region` that gives `end`. Nothing, if it has no write.
  static std::optional<WriteChain> endingIn(ir::Value* end, const ir::Region& region);

  /// The longest chains in a region whose ends are `wanted`, in the order of their ends.
  static std::vector<WriteChain> allIn(const ir::Region& region,
                                       const std::function<bool(const ir::Value*)>& wanted);

  ir::Value* end() const { return links.back().result; }
  /// The sizes of the `rowAxes`, and of the others.
  ir::Shape gridShape() const;
  ir::Shape rowShape() const;
  /// The leading axes of a write's part, which number the rows that it writes.
  ir::Shape rowsWrittenBy(const ir::Node& write) const;
  /// In the order of the program.
  std::vector<const Link*> writes() const;
};

inline bool isWrite(const ir::Node& node) { return ir::infoOf(node.op).lowering == ir::Lowering::Write; }
/// Whether a write sets or adds.
ir::Write modeOf(const ir::Node& write);
/// How many leading axes a write does not simply take whole.
int axesCutBy(const ir::Node& write);

/// The tensors around a node that one of its results may be, but for parts written since. The result could be
/// made over any of them.
ir::Values basesOf(const ir::Value* result);

}  // namespace kiln::analysis
