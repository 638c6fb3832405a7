#include "tests/cuda/standin/ptx/races.h"

#include "tests/cuda/standin/failure.h"

namespace kiln::standin {
namespace {

constexpr size_t kCellBytes = 4;

}  // namespace

void RaceCheck::beginLaunch(bool blocksMayCommunicate) {
  launchStart_ = ++now_;
  blocksMayCommunicate_ = blocksMayCommunicate;
}

void RaceCheck::beginBlock() {
  blockStart_ = lastBarrier_ = ++now_;
  if (blocksMayCommunicate_) launchStart_ = now_;
}

void RaceCheck::passBarrier() { lastBarrier_ = ++now_; }

void RaceCheck::meet(int firstThread, LaneMask lanes, bool ordersWrites) {
  ++now_;
  forEachLane(lanes, [&](int lane) {
    readsOrdered_[firstThread + lane] = now_;
    if (ordersWrites) writesOrdered_[firstThread + lane] = now_;
  });
}

inline RaceCheck::Cell& RaceCheck::cellFor(Address place, size_t bytes) {
  const bool isSmall = bytes < kCellBytes;
  const Address number = isSmall ? place + kSharedCells / 2 : place / kCellBytes;
  // Neighbours stay neighbours, but arrays that are a power of two apart do not evict each other.
  Cell& cell =
      cells_[Memory::isGlobal(place) ? kSharedCells + (number + number / kCells * 40503) % kCells : number];
  if (cell.key != number) cell = {.key = number};
  return cell;
}

inline bool RaceCheck::precedes(Visit visit, Address place, int thread, const ThreadTimes& ordered) const {
  if (visit.time < blockStart_) return visit.time < launchStart_ || !Memory::isGlobal(place);
  if (visit.time < lastBarrier_ || (visit.thread == thread && !visit.bySeveral)) return true;
  return visit.thread / kLanes == thread / kLanes && visit.time < ordered[thread] &&
         visit.time < ordered[visit.thread];
}

void RaceCheck::report(Address place, const char* action, Visit other, const char* otherAction) const {
  const std::string who = other.time < blockStart_ ? "another block"
                          : other.bySeveral        ? "another thread"
                                                   : fmt::format("thread {}", uint64_t{other.thread});
  throw Failure(kLaunchFailed, "race in {} memory: it {} what {} {}, with no barrier between",
                Memory::isGlobal(place) ? "global" : "shared", action, who, otherAction);
}

void RaceCheck::read(Address place, size_t bytes, int thread, Access access) {
  for (size_t offset = 0; offset < bytes; offset += kCellBytes) {
    Cell& cell = cellFor(place + offset, bytes);
    if (cell.write.time >= launchStart_) {
      if (access == Access::NonCoherent) {
        throw Failure(kLaunchFailed, "it reads, through the read-only cache, what this launch wrote");
      }
      if (!cell.write.bySeveral && !precedes(cell.write, place, thread, writesOrdered_)) {
        report(place, "reads", cell.write, "wrote");
      }
    }
    // A warp runs to its next barrier before another starts, so an earlier warp's read is the one to keep.
    const bool isAlone = precedes(cell.read, place, thread, readsOrdered_);
    if (isAlone || (cell.read.time >= blockStart_ && cell.read.thread / kLanes == thread / kLanes)) {
      cell.read = {now_, static_cast<uint64_t>(thread), !isAlone, false};
    }
  }
}

void RaceCheck::write(Address place, size_t bytes, int thread, Access access, bool changesValue) {
  const bool isAtomic = access == Access::Atomic;
  for (size_t offset = 0; offset < bytes; offset += kCellBytes) {
    Cell& cell = cellFor(place + offset, bytes);
    if (precedes(cell.write, place, thread, writesOrdered_)) {
      cell.write = {now_, static_cast<uint64_t>(thread), false, isAtomic};
    } else if (!isAtomic && !cell.write.isAtomic && !changesValue) {
      cell.write.bySeveral = true;
      continue;
    } else if (!isAtomic || !cell.write.isAtomic) {
      report(place, "writes", cell.write, "wrote");
    }
    if (!precedes(cell.read, place, thread, readsOrdered_)) report(place, "writes", cell.read, "read");
  }
}

}  // namespace kiln::standin
