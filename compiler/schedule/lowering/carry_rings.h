#pragma once

#include "compiler/schedule/lowering/emitter.h"

namespace kiln::schedule {

/// Spares a loop that a GPU's host runs from copying its large carries at the end of each step. A carry that
/// is made in a temporary forms a *ring* with that, and with the carries that hold its older values. The
/// buffers of a ring take each other's places after each step.
///
///     for (step …) {                     for (step …) {
///       t = wave(u, old);                  t, u, old = the three buffers, turned by `step`
///       old = u; u = t;           →        t = wave(u, old);
///     }                                  }
///
/// Steps that do not fill a whole round copy as before, so that each carry ends in its own place. No ring is
/// made that would raise the peak of a step's memory.
class CarryRings {
 public:
  /// `carries` are the places of those that may take part, each in a buffer of its own.
  CarryRings(Emitter& emitter, std::vector<View> carries, ir::Size count)
      : emitter_(emitter), carries_(std::move(carries)), count_(std::move(count)) {}

  /// Takes over those of the copies at the end of the step that make rings.
  void takeCopies(ir::Values& values, std::vector<View>& places);
  /// Comes after the other copies. `step` counts those that have run before.
  void endStep(const ir::Size& step);
  /// Comes straight after the loop.
  void endLoop();

 private:
  struct Ring {
    ir::Shape shape;
    std::vector<View> places;  // Each gets what the next holds. The last is the temporary.
  };

  bool isWholeTemporary(const View& view, const ir::Value* value) const;

  Emitter& emitter_;
  std::vector<View> carries_;
  ir::Size count_;
  std::vector<Ring> rings_;
  Block declarations_;  // Of the temporaries, which now outlive a step.
};

}  // namespace kiln::schedule
