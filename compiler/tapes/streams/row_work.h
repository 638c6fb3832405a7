#pragma once

#include <span>

#include "compiler/tapes/streams/step_rows.h"

namespace kiln::tapes {

/// A tensor whose rows could be made as a loop runs.
struct Stream {
  batching::Sharding sharding;
  Progression steps;  // At which its rows have all that they need.
  int64_t lag = 0;    // The most steps that they reach back.
};

/// All that is done with some of a loop's outputs, as work that the loop could do.
struct RowWork {
  /// A node that combines the steps.
  struct Total {
    ir::Node* node;
    batching::Split split;
    Progression steps;
  };
  /// A `Gather` of the rows that data asks for.
  struct Pick {
    ir::Node* node;
    Stream table;
  };

  std::vector<Total> totals;
  std::vector<Pick> picks;
  std::vector<ir::Node*> successors;                // Loops that step along the rows as they are made.
  std::vector<std::pair<ir::Value*, Stream>> kept;  // What is still stored: fewer rows, or narrower ones.
  ir::NodeSet follows;                              // All the nodes of that work.
  ir::ValueSet late;                                // What cannot be had before the loop.

  /// A running maximum or `logsumexp` costs several times what one over stored rows does.
  bool isSlower() const;
};

/// `after` are the nodes that follow the loop in its region. Gives nothing unless far less would be stored.
std::optional<RowWork> findRowWork(const ir::Node& loop, const std::vector<ir::Output>& outputs,
                                   std::span<ir::Node* const> after, const ir::Region& region,
                                   const ir::ValueSet& variables);

/// The first node that needs rows together with something that waits for all of them, such as their mean.
struct SecondPass {
  size_t place;                     // Among the nodes after the loop.
  std::vector<ir::Node*> rowNodes;  // Those before it that work on rows alone.
};
std::optional<SecondPass> findSecondPass(const ir::Node& loop, std::span<ir::Node* const> after,
                                         const ir::Region& region);

/// Whether each step can afford to look at all the indices of a pick, rather than at the next in order.
bool picksFewRows(const RowWork::Pick& pick);

}  // namespace kiln::tapes
