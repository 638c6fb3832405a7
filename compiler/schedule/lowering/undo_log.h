#pragma once

#include <deque>
#include <unordered_map>
#include <vector>

#include "compiler/analysis/write_chain.h"
#include "compiler/schedule/fusion/fusion.h"
#include "compiler/schedule/loop_ir/view.h"

namespace kiln::schedule {

class Emitter;

/// Says when an entry may write over its state. Once it has committed, it always may. Before that, it may
/// write rows of a large tensor, having saved them in a log from which the shell puts them back if the call
/// fails. A call that might write too many rows for that saves the whole tensor once instead.
///
///                                        rows[…] = -1; openUndoLog(frame, 0, rows, saved, T, 2048);
///     for (t …) {                        for (t …) {
///       cache[ids[t]] = …;        →        saved[t] = cache[ids[t]]; rows[t] = ids[t];
///     }                                    cache[ids[t]] = …;
///                                        }
///
/// Every write of a chain is logged, wherever its tensor lies. So any version of the tensor, or any mixture
/// of them, differs from the original only in logged rows, and may be put in its place.
class UndoLogs {
 public:
  explicit UndoLogs(Emitter& emitter) : emitter_(emitter) {}

  /// Chooses the logs for the steps before `committing`. Each of `written` is the place of a stored tensor.
  void plan(const ir::Region& body, const FusedRegion& fused, int committing,
            const std::vector<const Buffer*>& written);
  /// Comes before each step of the entry, and once after the last.
  void startStep(int step);
  /// Ends the entry, until when the logs keep their place in the workspace.
  void finish();

  /// Whether `value` may be made in `buffer` now.
  bool allow(const ir::Value* value, const Buffer* buffer) const;
  /// Whether an `Update` or a `Scatter` must save what it replaces.
  bool covers(const ir::Node& write) const { return firstSlots_.contains(&write); }
  /// Comes before any such node changes `whole`.
  void save(const ir::Node& write, const View& whole);

  /// How many of the entry's statements could be undone although they write the state.
  size_t undoableStatements() const { return undoableStatements_; }

 private:
  struct Log {
    analysis::WriteChain chain;
    const Buffer* state;
    int firstStep;
    ir::Size byRows;  // 1, or 0 in the calls that save the whole tensor.
    const Buffer* rows = nullptr;
    const Buffer* saved = nullptr;
  };

  void open(Log& log);
  void saveRows(const Log& log, const ir::Node& write, const View& whole);

  Emitter& emitter_;
  std::deque<Log> logs_;
  std::unordered_map<const ir::Value*, const Log*> logOfVersion_;
  std::unordered_map<const ir::Node*, analysis::WriteChain::Slot> firstSlots_;
  int committing_ = 0;
  bool hasCommitted_ = false;
  size_t undoableStatements_ = 0;
};

}  // namespace kiln::schedule
