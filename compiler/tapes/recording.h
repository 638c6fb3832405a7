#pragma once

#include "compiler/ir/control_flow.h"

namespace kiln::tapes {

/// What a checkpointed loop has stored so far, as IR values: one segment's tape, and a stack of snapshots of
/// its carries. Positions count steps. The methods append the code that changes it.
class Recording {
 public:
  /// An empty one, with room for `segment` steps of the `parts` and `slots` snapshots of the `carries`.
  Recording(ir::Builder& builder, ir::Size segment, ir::Size slots, const ir::Values& parts,
            const ir::Values& carries);

  /// All its values, for carrying them through a loop or a tile.
  ir::Values values() const;
  /// The same recording in other values: the last of those given.
  Recording heldIn(const ir::Values& values) const;

  const ir::Size& segment() const { return segment_; }
  const ir::Values& tapes() const { return tapes_; }

  /// Takes a snapshot of the leading `carries` if the schedule wants one here, in a run that stops at
  /// `end`.
  void offerSnapshot(ir::Builder& builder, const ir::Values& carries, ir::Value* position, ir::Value* end);
  /// Overwrites the tape with the leading `stacks`, those of the segment at `start`.
  void writeSegment(ir::Builder& builder, const ir::Values& stacks, ir::Value* start);

  /// The steps that must run again, and the carries that they start from.
  struct Replay {
    ir::Value* begin;
    ir::Value* end;
    ir::Values carries;
  };
  /// Goes back to the latest snapshot from which the segment [start, end) can be recorded. Segments are asked
  /// for from last to first, and nothing runs again for the one that the tape holds.
  Replay rewind(ir::Builder& builder, ir::Value* start, ir::Value* end);

 private:
  ir::Value* positionAfter(ir::Builder& builder, ir::Value* position, ir::Value* slot, ir::Value* end) const;

  ir::Size segment_;
  ir::Size slots_;
  ir::Values tapes_;
  ir::Values snapshots_;  // For each carry, a row for each slot.
  ir::Value* positions_;  // Of the snapshots.
  ir::Value* depth_;      // How many there are.
  ir::Value* due_;        // The position of the next.
  ir::Value* held_;       // The start of the segment on the tape.
};

}  // namespace kiln::tapes
