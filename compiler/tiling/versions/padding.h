#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "compiler/ir/clone.h"
#include "compiler/ir/control_flow.h"

namespace kiln::tiling {

/// For some dims, a constant that each is known not to exceed.
using DimBounds = std::map<std::string, int64_t>;

ir::Shape paddedShape(ir::Shape shape, const DimBounds& bounds);

/// Whether a node can work on padded tensors, by its axis rule.
bool takesPadding(const ir::Node& node, const DimBounds& bounds);

/// Copies loops so that each axis which is one of the dims has the length of its bound. The padding may hold
/// anything. It is masked wherever it could reach a real element: by zeros in a sum, and by the identity in a
/// factorization.
///
///     m: f64[K] = reduce a: f64[K, K] max   =>   m: f64[4] = reduce select(iota < K, a, -inf): f64[4, 4] max
///
/// Values pass in and out as they are, but a tape goes from one copied loop to the next with its padding.
class Padder {
 public:
  /// `copies` maps the originals to their copies without padding.
  Padder(const DimBounds& bounds, ir::Cloner& copies) : bounds_(bounds), copies_(copies) {}

  /// The loop's body holds no other.
  void copyLoop(ir::Builder& builder, const ir::Node& node);

 private:
  ir::Value* padded(ir::Value* original);
  ir::Value* pad(ir::Builder& builder, ir::Value* value) const;
  void define(ir::Builder& builder, const ir::Value* original, ir::Value* copy);
  ir::Values copyPadded(ir::Builder& builder, const ir::Node& node);
  /// Gives the padded form, with `fill` in the padding of these axes.
  ir::Value* masked(ir::Builder& builder, ir::Value* original, const ir::Axes& axes, ir::Value* fill);
  void maskOperands(ir::Builder& builder, const ir::Node& node, ir::Values& operands);

  const DimBounds& bounds_;
  ir::Cloner& copies_;
  ir::Builder* outside_ = nullptr;  // Before the loop at hand.
  std::unordered_map<const ir::Value*, ir::Value*> padded_;
};

}  // namespace kiln::tiling
