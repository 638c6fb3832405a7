#pragma once

#include <unordered_map>

#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"

/// The ways by which a jump, or a jump of a derivative, can get from one value to another.
namespace kiln::frontend {

/// What passes along a path.
enum class Passing : uint8_t {
  Jumps,
  JumpsAndKinks,  // Also through the condition of a node that picks an extreme.
  Derivatives,    // Only from float to float.
};

/// Whether a path ends at a `stop_gradient`.
enum class Stops : uint8_t { Heeded, Ignored };

/// A call that has a rule is passed by way of what the rule reads, and not of its body.
class Paths {
 public:
  Paths(const ir::Region& region, Passing passing, Stops stops = Stops::Heeded);

  void add(ir::Value* from, ir::Value* to);

  ir::ValueSet after(const ir::Values& values) const;
  /// The search goes no further back than `ends`.
  ir::ValueSet before(const ir::Values& values, const ir::Values& ends = {}) const;

 private:
  using Edges = std::unordered_map<const ir::Value*, ir::Values>;

  static ir::ValueSet reachable(const Edges& edges, ir::Values pending, ir::ValueSet reached);

  Edges readers_;
  Edges sources_;
};

}  // namespace kiln::frontend
