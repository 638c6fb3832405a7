#pragma once

#include <functional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "compiler/ir/graph.h"
#include "compiler/support/thresholds.h"

namespace kiln::schedule {

/// Whether a node costs so little that it is never stored: each reader works it out for itself. These are
/// constants, views, and short formulas of positions, such as a triangular mask.
bool isFree(const ir::Node& node);

/// The value that holds the elements of `value`, seen through free nodes; null if they need no other.
ir::Value* rootOf(ir::Value* value);

/// One node, or elementwise nodes, gathers and reductions that run as one sweep over a shape.
struct Step {
  std::vector<const ir::Node*> nodes;
  bool isSweep = false;
  bool isEpilogue = false;  // The first node is a routine, and the others are a sweep over its result.
  ir::Shape domain;
  ir::Axes reducedAxes;  // Those that are summed in registers, if its reductions differ.
  ir::Values outputs;    // The results of a sweep that are needed outside it.
};

struct FusedRegion {
  std::vector<Step> steps;
  int firstSafeStep = 0;  // No step from this one on can fail the call.
  /// For each root, the last step that reads it: one past the end for those in `liveOut`.
  std::unordered_map<const ir::Value*, int> lastUse;
  std::unordered_map<const ir::Value*, int> useCount;
  std::unordered_map<const ir::Value*, int> madeAt;  // For the results of steps.
};

enum class Joining : uint8_t {
  None,
  Alike,  // The reductions of a sweep are along the same axes.
  /// Sums of columns may join a reduction of rows, and so may reductions of more axes. Threads cannot share
  /// such a sweep.
  Mixed,
};

using ValueTest = std::function<bool(const ir::Value*)>;

/// Orders a region's nodes, other than free ones and `Require`s, into steps. One whose result `staysApart` is
/// a step by itself.
FusedRegion fuse(const ir::Region& region, const ir::Values& liveOut, Joining joining,
                 const Thresholds& thresholds, const ValueTest& staysApart = {});

}  // namespace kiln::schedule
