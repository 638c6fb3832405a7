#pragma once

#include "compiler/ir/module.h"
#include "compiler/report/storage.h"
#include "compiler/schedule/loop_ir/entry.h"
#include "runtime/include/kiln/abi.h"

namespace kiln::report {

kiln_dtype toAbi(ir::DType dtype);

/// Places the entry's buffers, and makes its tables. All that they lack is the code to run.
kiln_entry describeEntry(const ir::Function& function, const schedule::EntryLayout& layout, Storage& storage);

}  // namespace kiln::report
