#pragma once

#include <map>

#include "compiler/analysis/uses.h"
#include "compiler/batching/splits.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"

/// Work on whole tensors before and after a loop, done a row at a time inside it.
namespace kiln::tapes {

/// The positions first + stride * j, for j in [0, count).
struct Progression {
  ir::Size first = 0;
  int64_t stride = 1;
  ir::Size count;

  /// Those that a window picks from these along one axis.
  Progression within(const ir::Window& window, int axis) const;
};

/// Whether the node is a `Slice` that picks some of these rows, rather than all.
bool picksRows(const ir::Node& node, const batching::Sharding& rows);

/// A loop that is being given more work. It must be stored in its node again afterwards.
class OpenLoop {
 public:
  /// `before` builds what precedes the loop.
  OpenLoop(const ir::Builder& before, const ir::Node& node) : before(before), loop(ir::Loop::of(node)) {}

  /// Gives the new carry's number. Its `next` is still to be set.
  size_t addCarry(ir::Value* initial);
  /// What a value of the body was so many steps ago, or anything if there was no such step.
  ir::Value* delayed(ir::Value* value, int64_t steps);

  ir::Builder before;
  ir::Loop loop;
};

/// Builds, for some steps of a loop, the row of a tensor that each of them stands for. It has an axis of size
/// 1 in place of the cut one. The rows of the loop's own outputs come from its body, and others from
/// sequences, unless they can be computed from less.
class StepRows {
 public:
  /// The nodes in `follows` depend on the loop's outputs, and those in `movable` have no other use.
  struct Scope {
    const ir::NodeSet& follows;
    const ir::NodeSet& movable;
    const ir::ValueSet& variables;
    const ir::ValueSet& arguments;  // They take no workspace.
  };

  /// `body` builds code that runs only at `steps`, where `position` is their j.
  StepRows(OpenLoop& open, const ir::Builder& body, Progression steps, ir::Value* position,
           const Scope& scope)
      : open_(open), body_(body), steps_(std::move(steps)), position_(position), scope_(scope) {}

  ir::Builder& body() { return body_; }

  /// The j-th step has the j-th of `rows`.
  ir::Value* rowOf(ir::Value* whole, const batching::Sharding& sharding, const Progression& rows);
  /// A step's piece of a node's work.
  ir::Values pieceOf(const ir::Node& node, const batching::Split& split, const Progression& rows);

  /// Whether computing a tensor's rows in the loop leaves much less to be stored.
  bool gainsByComputing(const ir::Value* whole, const batching::Sharding& sharding) const;

 private:
  std::optional<batching::Split> splitToCompute(const ir::Value* whole, const batching::Sharding& sharding,
                                                int products) const;
  double storedBytes(const ir::Value* whole, const batching::Sharding& sharding, int products) const;
  ir::Value* compute(ir::Value* whole, const batching::Sharding& sharding, const Progression& rows);
  ir::Value* read(ir::Value* whole, const batching::Sharding& sharding, const Progression& rows);
  ir::Value* positionsOf(const ir::Node& iota, const batching::Sharding& sharding, const Progression& rows);
  ir::Value* rowNumber(const Progression& rows);

  OpenLoop& open_;
  ir::Builder body_;
  Progression steps_;
  ir::Value* position_;
  Scope scope_;
  int products_ = 0;  // Between the row at hand and the one that was asked for.
  std::map<std::tuple<int, int, ir::Size, ir::Size, ir::Size, int64_t>, ir::Value*> rows_;
  mutable std::map<std::tuple<int, int, int>, double> storedBytes_;
};

/// The nodes among `candidates` whose results only `readers` use, directly or through other such nodes.
ir::NodeSet usedOnlyBy(ir::NodeSet readers, const std::vector<ir::Node*>& candidates,
                       const analysis::Uses& uses);

/// A tensor with a step's row at each place of its leading axis, in the shape of `whole`.
ir::Value* assembled(ir::Builder& builder, ir::Value* rows, const ir::Value* whole,
                     const batching::Sharding& sharding);

}  // namespace kiln::tapes
