#pragma once

#include "codegen_templates/common/types.h"

// A call that writes rows of its state while it can still fail saves them first. The shell puts them back
// after a failure, and shows them to a host that reads the state meanwhile.

namespace kn {

/// Its arrays lie in the workspace of the tensor's device.
struct UndoLog {
  i32 tensor;
  const i64* rows;  ///< For each slot, in the order of time: the row that it holds, or -1.
  const u8* saved;
  i64 slots;
  i64 rowBytes;

  /// Calls `restore(offset in the tensor, saved row)` for `count` slots from `first` on, whose rows are
  /// `numbers`. It goes backwards, so that a row which was written twice ends as it began.
  template <class Restore>
  void replay(const i64* numbers, i64 first, i64 count, const Restore& restore) const {
    for (i64 i = count - 1; i >= 0; --i) {
      if (numbers[i] >= 0) restore(numbers[i] * rowBytes, saved + (first + i) * rowBytes);
    }
  }
};

/// Those of the running call. There is room for one for each stored tensor.
struct UndoLogs {
  UndoLog* logs;
  int count;

  void add(const UndoLog& log) { logs[count++] = log; }
  const UndoLog* begin() const { return logs; }
  const UndoLog* end() const { return logs + count; }
};

/// Does nothing. A buffer keeps its place in the workspace up to the last statement that names it.
KN_INLINE void holdUndoLog(const i64* /*rows*/, const void* /*saved*/) {}

}  // namespace kn
