#include "compiler/tapes/recording.h"

#include "compiler/ir/loop_slicing.h"

namespace kiln::tapes {
namespace {

using namespace ir;

Value* roomFor(Builder& builder, const Size& rows, const Value* row, const std::string& role) {
  Value* room = builder.undefined({row->dtype(), withLeading(rows, row->shape())});
  room->name = row->name.empty() ? role : row->name + "_" + role;
  return room;
}

Value* setRow(Builder& builder, Value* table, Value* row, Value* value) {
  return builder.add(Op::Scatter, {table, value, row}, Write::Set);
}

}  // namespace

Recording::Recording(Builder& builder, Size segment, Size slots, const Values& parts, const Values& carries)
    : segment_(std::move(segment)), slots_(std::move(slots)) {
  for (const Value* part : parts) tapes_.push_back(roomFor(builder, segment_, part, "tape"));
  for (const Value* carry : carries) snapshots_.push_back(roomFor(builder, slots_, carry, "snapshots"));
  depth_ = due_ = held_ = builder.sizeValue(0);
  positions_ = roomFor(builder, slots_, depth_, "snapshot_steps");
}

Values Recording::values() const { return tapes_ + snapshots_ + Values{positions_, depth_, due_, held_}; }

Recording Recording::heldIn(const Values& values) const {
  Recording moved = *this;
  auto next = values.end() - this->values().size();
  for (Value*& tape : moved.tapes_) tape = *next++;
  for (Value*& snapshot : moved.snapshots_) snapshot = *next++;
  for (Value** field : {&moved.positions_, &moved.depth_, &moved.due_, &moved.held_}) *field = *next++;
  return moved;
}

/// Where the snapshot after the one in `slot` belongs.
Value* Recording::positionAfter(Builder& builder, Value* position, Value* slot, Value* end) const {
  Value* segment = builder.sizeValue(segment_);
  Value* segments =
      builder.add(Op::Neg, {builder.add(Op::FloorDiv, {builder.add(Op::Sub, {position, end}), segment})});
  Value* slots = builder.add(Op::Sub, {builder.sizeValue(slots_), slot});
  Value* distance = builder.add(Op::SnapshotDistance, {segments, slots});
  return builder.add(Op::Add, {position, builder.add(Op::Mul, {distance, segment})});
}

void Recording::offerSnapshot(Builder& builder, const Values& carries, Value* position, Value* end) {
  Value* isDue = builder.add(Op::Equal, {position, due_});
  // A row out of range is not written. So is slot 0 where there are no slots.
  Value* slot = builder.add(Op::Select, {isDue, depth_, builder.sizeValue(-1)});
  for (size_t i = 0; i < snapshots_.size(); ++i)
    snapshots_[i] = setRow(builder, snapshots_[i], slot, carries[i]);
  positions_ = setRow(builder, positions_, slot, position);

  Builder taken = builder.nested();
  Builder passed = builder.nested();
  taken.region()->results = {positionAfter(taken, position, depth_, end)};
  passed.region()->results = {due_};
  due_ = builder.branch(isDue, taken.region(), passed.region())->result();
  depth_ = builder.add(Op::Add, {depth_, builder.cast(isDue, DType::I64)});
  isDue->name = "snapshot_is_due";
  slot->name = "slot";
  due_->name = "next_snapshot";
  depth_->name = "snapshots_held";
}

void Recording::writeSegment(Builder& builder, const Values& stacks, Value* start) {
  for (size_t i = 0; i < tapes_.size(); ++i) {
    const WindowWrite rows{Window::whole(stacks[i]->shape()), Write::Set};
    tapes_[i] = builder.add(Op::Update, {tapes_[i], stacks[i]}, rows);
  }
  held_ = start;
}

Recording::Replay Recording::rewind(Builder& builder, Value* start, Value* end) {
  // At most one snapshot lies beyond this segment's start: that of the segment just reversed.
  Value* one = builder.sizeValue(1);
  Value* latest = builder.add(Op::Gather, {positions_, builder.add(Op::Sub, {depth_, one})});
  depth_ = builder.add(Op::Sub, {depth_, builder.cast(builder.add(Op::Less, {start, latest}), DType::I64)});
  Value* slot = builder.add(Op::Sub, {depth_, one});

  Replay replay{.begin = builder.add(Op::Gather, {positions_, slot})};
  replay.end = builder.add(Op::Select, {builder.add(Op::Equal, {held_, start}), replay.begin, end});
  for (Value* snapshot : snapshots_) replay.carries.push_back(builder.add(Op::Gather, {snapshot, slot}));
  due_ = positionAfter(builder, replay.begin, slot, replay.end);
  return replay;
}

}  // namespace kiln::tapes
